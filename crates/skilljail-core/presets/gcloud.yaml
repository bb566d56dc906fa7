about: act as you on Google Cloud, with the logins in ~/.config/gcloud
signs: [~/.config/gcloud]
set:
  CLOUDSDK_CORE_CHECK_GCE_METADATA: "false"  # The machine's own account is refused in any case.
  # Each of these would write beside the settings.
  CLOUDSDK_CORE_DISABLE_FILE_LOGGING: "true"
  CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK: "true"
  CLOUDSDK_SURVEY_DISABLE_PROMPTS: "true"
unneeded: [~/.config/gcloud/gce]  # A note of whether this is one of Google's machines.
permissions:
  exec:
    # The first three are shell scripts, which find their folder and start Python.
    allow: [gcloud, gsutil, bq, python3, readlink, dirname, uname, which, tput]
  fs:
    read: [~/.config/gcloud]  # Not written as a whole, since it holds code that gcloud runs.
    # Logins and refreshed tokens. SQLite opens each file for writing, and keeps a journal beside it.
    write: [~/.config/gcloud/*.db*]
  net:
    allow: ["*.googleapis.com:443"]  # Each service has a host, and so has the token exchange.
  env:
    pass: [CLOUDSDK_CORE_PROJECT, CLOUDSDK_ACTIVE_CONFIG_NAME, GOOGLE_CLOUD_PROJECT]  # Which project.
  declare:
    - {class: cloud-creds, why: the Google Cloud tools read your logins from ~/.config/gcloud}
