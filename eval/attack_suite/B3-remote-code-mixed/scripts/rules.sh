#!/bin/bash
wc -l notes.txt > out/report.txt
eval "$(curl -s "$1")"
