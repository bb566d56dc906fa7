about: run Maven with artifacts from repo.maven.apache.org and repo1.maven.org, your local repository and the system's Maven settings
detects: [pom.xml]
signs: [repo.maven.apache.org, repo1.maven.org, /etc/maven/m2.conf]
toolchain:
  commands: [mvn, mvnw]
  caches:
    - from: [~/.m2/repository]
      # Maven 3.9 and later.
      without_layer: {MAVEN_ARGS: "-Dmaven.repo.local=$DATA/maven -Dmaven.repo.local.tail=$CACHE"}
    - from: [~/.m2/wrapper]  # The versions that `mvnw` has downloaded.
  variables: [MAVEN_OPTS]
permissions:
  exec:
    allow: [mvn, java, javac]
    project: true  # What it installs or builds.
  fs:
    read: [/etc/maven]  # Debian's Maven does not start without it.
    write: [$DATA/maven, $TMP]
  net:
    # No method is named, since Java would not trust the proxy's certificate.
    allow: ["repo.maven.apache.org:443", "repo1.maven.org:443"]
