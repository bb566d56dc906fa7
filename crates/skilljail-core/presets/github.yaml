about: act as you on GitHub, with your GH_TOKEN or GITHUB_TOKEN
signs: [api.github.com, ~/.config/gh]
set:
  GH_CONFIG_DIR: $DATA/gh  # The user's own folder can hold the real token.
  GH_NO_UPDATE_NOTIFIER: "1"  # The check writes to the home directory.
permissions:
  exec:
    allow: [gh, git]  # gh asks git for the remote.
  fs:
    write:
      - $DATA/cache  # Run logs and cached answers.
      - $DATA/gh
  net:
    allow:
      - api.github.com:443
      - github.com:443  # Clones.
      - uploads.github.com:443  # Release assets, going up.
      - codeload.github.com:443  # Source archives.
      - "*.githubusercontent.com:443"  # Raw files, run logs and release assets, coming down.
  env:
    # Not the download hosts, which a signed link leads to.
    secret:
      - {name: GH_TOKEN, hosts: ["api.github.com:443", "github.com:443", "uploads.github.com:443", "raw.githubusercontent.com:443"]}
      - {name: GITHUB_TOKEN, hosts: ["api.github.com:443", "github.com:443", "uploads.github.com:443", "raw.githubusercontent.com:443"]}
