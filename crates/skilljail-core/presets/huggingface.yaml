about: download public models and data from huggingface.co and hf.co
signs: [huggingface.co]
set:
  HF_HUB_DISABLE_TELEMETRY: "1"  # A download needs none.
permissions:
  exec:
    allow: [hf, huggingface-cli]
  fs:
    write: [$DATA/cache]  # Models. The user's own cache also holds their token.
  net:
    # The hub redirects large files to storage hosts. No token is passed: public files need none.
    allow: ["huggingface.co:443", "*.huggingface.co:443", "*.hf.co:443"]
