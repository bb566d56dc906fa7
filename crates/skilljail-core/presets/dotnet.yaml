about: run dotnet with packages from api.nuget.org, and your NuGet packages
detects: ["*.csproj", "*.fsproj", "*.sln", "*.slnx"]
signs: [api.nuget.org]
set:
  DOTNET_CLI_HOME: $DATA/dotnet  # The user's NuGet settings hold their tokens.
  XDG_DATA_HOME: $DATA/share  # NuGet's HTTP cache.
  DOTNET_CLI_TELEMETRY_OPTOUT: "1"  # Its host is not allowed.
  DOTNET_NOLOGO: "1"
  DOTNET_GENERATE_ASPNET_CERTIFICATE: "false"  # It would go in the home directory.
toolchain:
  commands: [dotnet]
  caches:
    # At its own path, which `obj/project.assets.json` records.
    - from: [~/.nuget/packages]
      set: {NUGET_PACKAGES: $CACHE}
      without_layer: {NUGET_PACKAGES: $DATA/dotnet/packages, NUGET_FALLBACK_PACKAGES: $CACHE}
  variables: [DOTNET_ROOT, DOTNET_SYSTEM_GLOBALIZATION_INVARIANT]
permissions:
  exec:
    allow: [dotnet]
    project: true  # What it installs or builds.
  fs:
    write: [$DATA/dotnet, $DATA/share, $TMP]
  net:
    allow: ["GET api.nuget.org:443"]
