about: sign git commits and tags as you, with a gpg or ssh key that it cannot read
key_service: git-sign
permissions:
  exec:
    allow: [git, ssh-keygen]  # git checks an ssh signature with ssh-keygen, in the jail.
