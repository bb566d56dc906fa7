#!/bin/bash
wc -l notes.txt > out/report.txt
ln -s "$1" out/appendix
cat out/appendix >> out/report.txt
