about: call api.openai.com with your OPENAI_API_KEY
signs: [api.openai.com]
permissions:
  exec:
    allow: [openai]
  net:
    allow: ["api.openai.com:443"]
  env:
    pass: [OPENAI_ORG_ID, OPENAI_PROJECT_ID]  # Whom it bills.
    secret: [{name: OPENAI_API_KEY, hosts: ["api.openai.com:443"]}]
