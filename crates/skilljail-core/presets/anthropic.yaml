about: call api.anthropic.com with the key that you put in SKILL_ANTHROPIC_API_KEY
signs: [api.anthropic.com]
aliases:
  ANTHROPIC_API_KEY: SKILL_ANTHROPIC_API_KEY  # The SDKs look only under this name.
permissions:
  net:
    allow: ["api.anthropic.com:443"]
  env:
    # Not the client's own key, which no skill may use.
    secret: [{name: SKILL_ANTHROPIC_API_KEY, hosts: ["api.anthropic.com:443"]}]
