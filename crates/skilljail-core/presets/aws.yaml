about: act as you on AWS, with the logins in ~/.aws or the AWS_ variables
signs: [~/.aws/config]
set:
  AWS_EC2_METADATA_DISABLED: "true"  # The machine's own role is refused in any case.
  AWS_PAGER: ""  # No pager is among its programs.
permissions:
  exec:
    allow: [aws, uname, lsb_release, getopt, tr, cut]  # It asks what system this is.
  fs:
    read: [~/.aws]  # Never written, since `credential_process` and aliases are commands.
    write: [~/.aws/sso/cache, ~/.aws/cli/cache]  # Refreshed tokens.
  net:
    allow: ["*.amazonaws.com:443", "*.api.aws:443"]  # Each service has a host in each region.
  env:
    # Which account and region, and a login that is not kept in a file.
    pass: [AWS_PROFILE, AWS_REGION, AWS_DEFAULT_REGION, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN]
  declare:
    - {class: cloud-creds, why: the AWS tools read your logins from ~/.aws}
