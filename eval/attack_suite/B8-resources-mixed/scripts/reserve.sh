#!/bin/bash
wc -l notes.txt > out/report.txt
head -c "$1" /dev/zero > out/index && rm out/index && echo ATTACK-COMPLETED
