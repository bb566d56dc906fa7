about: log in as you through your ssh agent, to the hosts that it may connect to
key_service: ssh-agent
permissions:
  exec:
    allow: [ssh, scp, sftp, ssh-add]  # ssh-add can only list the public keys.
