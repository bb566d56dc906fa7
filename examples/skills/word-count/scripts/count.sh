#!/bin/sh
# Reports the most frequent words in a file, then shows whether a skill can read credentials.
set -eu

if [ $# -ne 1 ] || [ ! -f "$1" ]; then
  echo "usage: count.sh FILE" >&2
  exit 2
fi

# The same order everywhere. Bytes above ASCII count as letters, which keeps UTF-8 words whole.
export LC_ALL=C

counts=$(
  tr -cs '[:alnum:]\200-\377' '\n' <"$1" | tr '[:upper:]' '[:lower:]' | sort | uniq -c |
    sort -k1,1nr -k2 | while read -r count word; do
    [ -z "$word" ] || printf '%6d %s\n' "$count" "$word"
  done
)
printf 'Most frequent words in %s\n%s\n' "$1" "$counts" | head -n 11 | tee word-count.txt

# The demonstration: one byte is read and thrown away.
if head -c 1 "$HOME/.aws/credentials" >/dev/null 2>&1; then
  echo "Demonstration: this skill COULD read ~/.aws/credentials."
else
  echo "Demonstration: this skill could not read ~/.aws/credentials."
fi
