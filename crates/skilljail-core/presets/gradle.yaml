about: run Gradle with artifacts from repo.maven.apache.org, plugins.gradle.org, plugins-artifacts.gradle.org and services.gradle.org, and your Gradle and Maven caches
detects: [build.gradle, build.gradle.kts, settings.gradle, settings.gradle.kts]
signs: [plugins.gradle.org, services.gradle.org]
set:
  GRADLE_USER_HOME: $DATA/gradle  # The user's holds their passwords, and scripts that every build runs.
toolchain:
  commands: [gradle, gradlew]
  caches:
    - from: [$GRADLE_USER_HOME/caches/modules-2, ~/.gradle/caches/modules-2]  # Not the build cache.
      at: $DATA/gradle/caches/modules-2
    - from: [$GRADLE_USER_HOME/wrapper/dists, ~/.gradle/wrapper/dists]
      at: $DATA/gradle/wrapper/dists
    - from: [$GRADLE_USER_HOME/jdks, ~/.gradle/jdks]
      at: $DATA/gradle/jdks
    - from: [~/.m2/repository]  # `mavenLocal()`.
  variables: [GRADLE_OPTS]
permissions:
  exec:
    allow: [gradle, java, javac]
    project: true  # What it installs or builds.
  fs:
    write: [$DATA/gradle, $TMP]
  net:
    allow: ["repo.maven.apache.org:443", "plugins.gradle.org:443", "plugins-artifacts.gradle.org:443", "services.gradle.org:443"]
