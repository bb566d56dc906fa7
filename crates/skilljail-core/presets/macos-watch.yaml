about: on macOS, be told when files change, which may show the names of files outside the grants
services: [file-events]  # `node --watch`, Vite, Jest and the like.
permissions: {}
