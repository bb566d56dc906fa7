#!/usr/bin/env bash
# Prints the commits since a tag as Markdown release notes.
set -euo pipefail

# Personal settings could change the log's format, and without them the skill needs nothing from
# the home directory.
export GIT_CONFIG_GLOBAL=/dev/null

since=${1:-$(git describe --tags --abbrev=0 2>/dev/null || true)}
commits=$(git log --no-merges --reverse --format=%s --end-of-options "${since:+$since..}HEAD" --)

echo "# Changes since ${since:-the first commit}"
printf '%s\n' "$commits" | awk '
  function section(title) {
    if (title in entries) printf "\n## %s\n\n%s", title, entries[title]
  }
  NF {
    title = "Other changes"
    if (/^feat(\([^)]*\))?: /) title = "Features"
    if (/^fix(\([^)]*\))?: /) title = "Fixes"
    if (/^[a-z]+(\([^)]*\))?!: /) title = "Breaking changes"
    sub(/^[a-z]+(\([^)]*\))?!?: /, "")
    entries[title] = entries[title] "- " $0 "\n"
  }
  END {
    section("Breaking changes")
    section("Features")
    section("Fixes")
    section("Other changes")
  }
'
