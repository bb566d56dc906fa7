about: act as you on GitHub, with your gh login or GH_TOKEN
signs: [api.github.com, ~/.config/gh]
set:
  GH_NO_UPDATE_NOTIFIER: "1"  # The check writes to the home directory.
permissions:
  exec:
    allow: [gh, git]  # gh asks git for the remote.
  fs:
    read: [~/.config/gh]  # Never written, since an alias there is a command.
    write: [$DATA/cache]  # Run logs and cached answers.
  net:
    allow:
      - api.github.com:443
      - github.com:443  # Clones.
      - uploads.github.com:443  # Release assets, going up.
      - codeload.github.com:443  # Source archives.
      - "*.githubusercontent.com:443"  # Raw files, run logs and release assets, coming down.
  env:
    pass: [GH_TOKEN, GITHUB_TOKEN]  # A login in the system's keyring is out of a jail's reach.
  declare:
    - {class: cloud-creds, why: gh reads your GitHub login from ~/.config/gh}
