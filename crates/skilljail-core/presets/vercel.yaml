about: act as you on Vercel, with your VERCEL_TOKEN
signs: [api.vercel.com, ~/.local/share/com.vercel.cli]
set:
  XDG_DATA_HOME: $DATA/share  # The CLI keeps its settings there, and the user's hold the real token.
  VERCEL_TELEMETRY_DISABLED: "1"  # Its host is not allowed.
  NO_UPDATE_NOTIFIER: "1"  # The check goes to the npm registry.
permissions:
  exec:
    allow: [vercel]
  fs:
    write:
      - $DATA/share
      - $DATA/cache  # Downloaded builders.
  net:
    allow: ["api.vercel.com:443", "vercel.com:443"]  # The API, under both of its names.
  env:
    pass: [VERCEL_ORG_ID, VERCEL_PROJECT_ID]  # A project that no file names.
    secret: [{name: VERCEL_TOKEN, hosts: ["api.vercel.com:443", "vercel.com:443"]}]
