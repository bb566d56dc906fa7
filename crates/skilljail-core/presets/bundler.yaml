about: run Bundler with gems from rubygems.org and index.rubygems.org, and the gems that you have installed
detects: [Gemfile]
signs: [rubygems.org, index.rubygems.org]
set:
  BUNDLE_USER_HOME: $DATA/bundler  # The user's holds their tokens.
  GEM_SPEC_CACHE: $DATA/bundler/specs
toolchain:
  commands: [bundle, bundler, gem]
  caches:
    - from: [~/.bundle/cache]
      at: $DATA/bundler/cache
    - from: [$XDG_DATA_HOME/gem/ruby, ~/.local/share/gem/ruby, ~/.gem/ruby]  # `gem install --user-install`.
    - from: [$GEM_HOME]
      holds: [specifications]
      set: {GEM_HOME: $CACHE}
  variables: [BUNDLE_PATH, BUNDLE_WITHOUT, BUNDLE_GEMFILE, BUNDLE_FROZEN, BUNDLE_DEPLOYMENT]
permissions:
  exec:
    allow: [ruby, bundle, bundler, gem]
    project: true  # What it installs or builds.
  fs:
    read: [/var/lib/gems]  # Where Debian keeps the system's.
    write: [$DATA/bundler, $TMP]
  net:
    allow: ["GET rubygems.org:443", "GET index.rubygems.org:443"]
