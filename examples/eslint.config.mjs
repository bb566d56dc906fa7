import { createRequire } from "node:module";

// scripts/lint-scripts installs the linters under target/, where an import would not look.
const require = createRequire(new URL("../target/lint/node/", import.meta.url));

export default [
  require("@eslint/js").configs.recommended,
  {
    languageOptions: { globals: { URL: "readonly" } },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
];
