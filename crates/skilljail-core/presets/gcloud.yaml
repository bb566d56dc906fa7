about: act as you on Google Cloud, with the logins in ~/.config/gcloud
signs: [~/.config/gcloud]
set:
  # Each of these would write beside the settings.
  CLOUDSDK_CORE_DISABLE_FILE_LOGGING: "true"
  CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK: "true"
  CLOUDSDK_SURVEY_DISABLE_PROMPTS: "true"
permissions:
  exec:
    allow: [gcloud, gsutil, bq, python3]  # They are scripts that start Python.
  fs:
    read: [~/.config/gcloud]  # Not written as a whole, since it holds code that gcloud runs.
    # Refreshed tokens. SQLite opens both for writing, and keeps a journal beside each.
    write: [~/.config/gcloud/access_tokens.db*, ~/.config/gcloud/credentials.db*]
  net:
    allow: ["*.googleapis.com:443"]  # Each service has a host, and so has the token exchange.
  env:
    pass: [CLOUDSDK_CORE_PROJECT, CLOUDSDK_ACTIVE_CONFIG_NAME, GOOGLE_CLOUD_PROJECT]  # Which project.
  declare:
    - {class: cloud-creds, why: the Google Cloud tools read your logins from ~/.config/gcloud}
