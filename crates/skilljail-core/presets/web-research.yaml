about: fetch pages from any public host
permissions:
  net:
    allow: ["*"]  # Where a search will lead is not known beforehand. This is over-broad (R4).
