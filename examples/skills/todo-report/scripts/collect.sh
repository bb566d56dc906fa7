#!/usr/bin/env bash
# Prints a project's TODO, FIXME and HACK comments as a checklist, and saves it.
set -euo pipefail

directory=${1:-.}
if [[ ! -d $directory ]]; then
  echo "not a directory: $directory" >&2
  exit 2
fi

comments() {
  # grep fails when a batch of files has no match, which is no error here.
  find "$directory" -mindepth 1 \
    \( -name '.*' -o -name node_modules -o -name reports -o -name target -o -name vendor \) \
    -prune -o -type f -exec grep -HInwE 'TODO|FIXME|HACK' {} + || true
}

mkdir -p reports
comments | LC_ALL=C sort -t: -k1,1 -k2,2n | awk -F: '
  BEGIN { print "# Unfinished work\n" }
  {
    sub(/^\.\//, "")
    text = substr($0, length($1 $2) + 3)
    match(text, /TODO|FIXME|HACK/)
    printf "- [ ] %s:%s %s\n", $1, $2, substr(text, RSTART)
  }
  END { if (NR == 0) print "Nothing found." }
' | tee reports/todo.md
