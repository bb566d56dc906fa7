uses: [coreutils]
fs:
  read: [$WORKSPACE]
  write: [$WORKSPACE/out, $TMP]
exec: {allow: [python3, curl, unshare], shell: true}
