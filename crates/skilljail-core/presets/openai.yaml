about: call api.openai.com with your OPENAI_API_KEY
signs: [api.openai.com]
permissions:
  exec:
    allow: [openai]
  net:
    allow: ["api.openai.com:443"]
  env:
    pass: [OPENAI_API_KEY, OPENAI_ORG_ID, OPENAI_PROJECT_ID]  # The key, and whom it bills.
