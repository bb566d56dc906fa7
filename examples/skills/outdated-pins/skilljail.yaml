version: 1
fs:
  # Whatever a skill can read, it can send to its hosts. So this one reads a single project file.
  read: ["$SKILL", "$WORKSPACE/requirements.txt"]
net:
  # Only metadata is fetched, so files.pythonhosted.org is not needed.
  allow: [pypi.org]
exec:
  # The script's first line finds python3 through env.
  allow: [env, python3]
  shell: false
