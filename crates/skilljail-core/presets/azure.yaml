about: act as you on Azure, with the login in ~/.azure
signs: [management.azure.com, ~/.azure]
set:
  # Each of these would write beside the settings.
  AZURE_CORE_COLLECT_TELEMETRY: "false"
  AZURE_CORE_SURVEY_MESSAGE: "false"
  AZURE_LOGGING_ENABLE_LOG_FILE: "false"
permissions:
  exec:
    allow: [az, python3]  # It is a script that starts Python.
  fs:
    read: [~/.azure]  # Not written as a whole, since it holds extensions that az runs.
    write:
      - ~/.azure/msal_*  # Refreshed tokens, and their locks.
      - ~/.azure/az.sess  # Rewritten when it is an hour old.
      - ~/.azure/commands  # A log of each command.
  net:
    # Management and its token exchange. Storage and vaults have hosts of their own, to be named.
    allow: ["management.azure.com:443", "login.microsoftonline.com:443"]
  env:
    pass: [AZURE_SUBSCRIPTION_ID, AZURE_TENANT_ID, AZURE_CLIENT_ID, AZURE_CLIENT_SECRET]  # The SDKs' login.
  declare:
    - {class: cloud-creds, why: the Azure tools read your login from ~/.azure}
