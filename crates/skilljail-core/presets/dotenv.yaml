about: read the project's .env files with each secret replaced by a placeholder
detects: [.env, .env.local, .env.development, .env.development.local, .env.test, .env.test.local, .dev.vars]
stand_ins: true
permissions: {}
