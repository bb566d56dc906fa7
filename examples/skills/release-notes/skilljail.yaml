version: 1
# For awk, and for the env that finds bash.
uses: [coreutils]
fs:
  # History is read, never changed. With no network, git cannot fetch or push either.
  read: ["$SKILL", "$WORKSPACE"]
exec:
  allow: [bash, git]
  shell: true
