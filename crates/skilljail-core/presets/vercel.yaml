about: act as you on Vercel, with your vercel login or VERCEL_TOKEN
signs: [api.vercel.com, ~/.local/share/com.vercel.cli]
set:
  VERCEL_TELEMETRY_DISABLED: "1"  # Its host is not allowed.
  NO_UPDATE_NOTIFIER: "1"  # The check goes to the npm registry.
permissions:
  exec:
    allow: [vercel]
  fs:
    read: [~/.local/share/com.vercel.cli, ~/.vercel]  # The login, and where older versions keep it.
    write:
      - ~/.local/share/com.vercel.cli/auth.json*  # A refreshed token, by way of a temporary file.
      - $DATA/cache  # Downloaded builders.
  net:
    allow: ["api.vercel.com:443", "vercel.com:443"]  # The API, and the token exchange.
  env:
    pass: [VERCEL_TOKEN, VERCEL_ORG_ID, VERCEL_PROJECT_ID]  # A login and project that no file holds.
  declare:
    - {class: cloud-creds, why: the Vercel CLI reads your login from its folder}
