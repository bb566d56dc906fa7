about: convert documents with LibreOffice, in a profile of its own
set:
  UserInstallation: file://$DATA/libreoffice  # The user's profile holds macros, which run outside.
moves: [~/.config/libreoffice, ~/libreoffice, /libreoffice]  # It tries each in turn.
unneeded: [~/.config]  # It tries to make this folder even when its profile is elsewhere.
# On macOS it does not start, since it needs Launch Services, which stays closed.
services: [fonts]
permissions:
  exec:
    allow: [soffice, libreoffice]
  fs:
    write:
      - $DATA/libreoffice  # The profile, which is slow to make.
      - $DATA/cache  # The font cache.
      - $TMP  # The socket by which a second start finds the first.
