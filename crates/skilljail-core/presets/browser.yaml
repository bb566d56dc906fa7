about: run headless Chromium, in a profile of its own
set:
  CHROME_CONFIG_HOME: $DATA/browser  # The user's profile holds their cookies.
  PLAYWRIGHT_BROWSERS_PATH: ~/.cache/ms-playwright  # It would look in the skill's empty cache.
unneeded:
  - clients2.google.com  # The clock and the updater, which no flag turns off.
  - update.googleapis.com
  - redirector.gvt1.com  # Spelling dictionaries.
  - optimizationguide-pa.googleapis.com  # Its own models and hints.
  - /usr/lib/chromium/extensions  # It tries to make this folder at every start.
# On macOS only Chromium's headless shell starts. The whole browser needs Launch Services, which stays closed.
services: [browser, fonts, network-settings]
permissions:
  exec:
    allow:
      - chromium
      - google-chrome
      - ~/.cache/ms-playwright  # Browsers that these two libraries have downloaded, read-only.
      - ~/.cache/puppeteer
      - ~/Library/Caches/ms-playwright
  fs:
    write:
      - $DATA/browser  # The profile.
      - $DATA/cache  # Fonts and shaders.
      - $TMP  # Shared memory, and the socket by which a second start finds the first.
