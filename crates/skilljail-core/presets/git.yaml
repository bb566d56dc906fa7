about: clone and fetch public repositories from github.com, gitlab.com, bitbucket.org and codeberg.org
set:
  GIT_TERMINAL_PROMPT: "0"  # With no login to give, a prompt would only hang.
permissions:
  exec:
    allow: [git]
  net:
    # HTTPS only: ssh would need the user's keys.
    allow: ["github.com:443", "gitlab.com:443", "bitbucket.org:443", "codeberg.org:443"]
