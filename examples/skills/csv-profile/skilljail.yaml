version: 1
fs:
  # The file can be anywhere in the project. The report is printed, so nothing is writable.
  read: ["$SKILL", "$WORKSPACE"]
exec:
  # The script's first line finds python3 through env.
  allow: [env, python3]
  # One plain command is all it takes.
  shell: false
