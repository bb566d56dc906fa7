version: 1
# It only reads. The folder that it edits is opened by the user, with `/skilljail dev`.
fs:
  read: ["$SKILL", "$WORKSPACE"]
