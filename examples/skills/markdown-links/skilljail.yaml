version: 1
fs:
  # A link can point to any file in the project. The skill reports, and repairs nothing.
  read: ["$SKILL", "$WORKSPACE"]
exec:
  # The script's first line finds node through env.
  allow: [env, node]
  shell: false
