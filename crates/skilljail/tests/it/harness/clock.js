// Preloaded into the Claude Code client, so that a test decides when a scheduled prompt is due.
// `Date` starts at midnight UTC, and jumps four hours ahead once the file below exists.

const { existsSync } = require("node:fs");

const HOUR = 60 * 60 * 1000;
const jumpFile = `${__dirname}/clock-jump`;
const realNow = Date.now;
const shift = 24 * HOUR - (realNow() % (24 * HOUR));
const now = () => realNow() + shift + (existsSync(jumpFile) ? 4 * HOUR : 0);

globalThis.Date = new Proxy(Date, {
  construct: (real, args, target) => Reflect.construct(real, args.length ? args : [now()], target),
  get: (real, key) => (key === "now" ? now : real[key]),
});
