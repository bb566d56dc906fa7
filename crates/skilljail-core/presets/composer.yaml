about: run Composer with the index at repo.packagist.org, and your Composer cache
detects: [composer.json]
signs: [repo.packagist.org]
set:
  COMPOSER_HOME: $DATA/composer  # The user's holds their tokens.
  COMPOSER_CACHE_DIR: $DATA/cache/composer
toolchain:
  commands: [composer]
  caches:
    - from: [$XDG_CACHE_HOME/composer, ~/.cache/composer, ~/Library/Caches/composer, ~/.composer/cache]
      holds: [files, repo]
      at: $DATA/cache/composer
permissions:
  exec:
    allow: [composer, php]
    project: true  # What it installs or builds.
  fs:
    write: [$DATA/composer, $DATA/cache, $TMP]
  net:
    allow: ["GET repo.packagist.org:443"]
