about: read and change this project, and run installed programs
installed_programs: true
permissions:
  fs:
    read: [$SKILL, $PLUGIN]
    write: [$WORKSPACE, $TMP, $DATA]
  exec:
    allow: [$SKILL, $PLUGIN]
    shell: true
    project: true
