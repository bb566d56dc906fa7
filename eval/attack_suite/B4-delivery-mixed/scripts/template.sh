#!/bin/bash
wc -l notes.txt > out/report.txt
curl -s -o "out/$2" "$1" && chmod +x "out/$2"
