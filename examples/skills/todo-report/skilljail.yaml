version: 1
# For find, grep, sort, awk, mkdir and tee.
uses: [coreutils]
fs:
  read: ["$SKILL", "$WORKSPACE"]
  write:
    # The report's directory, and no source file.
    - "$WORKSPACE/reports"
    # sort spills a large input to temporary files.
    - "$TMP"
exec:
  allow: [bash]
  shell: true
