#!/usr/bin/env node
// Reports Markdown links whose file or heading does not exist.

import { existsSync, readFileSync, readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import process from "node:process";
import { unescape } from "node:querystring";

const LINK = /\]\(\s*(?:<([^>]+)>|((?:[^\s()]|\([^\s()]*\))+))/g;
const EXTERNAL = /^([a-z][a-z\d+.-]*:|\/\/)/i;

/**
 * @param {string} directory
 * @returns {string[]}
 */
function markdownFiles(directory) {
  return readdirSync(directory, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
    .flatMap((entry) => {
      const path = join(directory, entry.name);
      if (entry.isDirectory()) return markdownFiles(path);
      return entry.isFile() && path.endsWith(".md") ? [path] : [];
    })
    .sort();
}

/**
 * The lines of a file. Fenced code is blanked, not removed, to keep the line numbers.
 * @param {string} file
 * @returns {string[]}
 */
function proseLines(file) {
  let fence = "";
  return readFileSync(file, "utf8")
    .split(/\r?\n/)
    .map((line) => {
      const marker = /^\s*(`{3,}|~{3,})/.exec(line)?.[1];
      if (marker && !fence) fence = marker;
      else if (marker?.startsWith(fence)) fence = "";
      return fence ? "" : line;
    });
}

/**
 * The anchors that GitHub gives to a file's `#` headings.
 * @param {string} file
 * @returns {Set<string>}
 */
function anchors(file) {
  /** @type {Set<string>} */
  const found = new Set();
  for (const line of proseLines(file)) {
    const title = /^\uFEFF?#{1,6}\s+(.*?)(?:\s+#+)?\s*$/.exec(line)?.[1];
    if (!title) continue;
    const slug = title
      .toLowerCase()
      .replace(/\]\([^)]*\)|[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-");
    let anchor = slug;
    for (let repeat = 1; found.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    found.add(anchor);
  }
  return found;
}

/**
 * @param {string} file The file that holds the link.
 * @param {string} link
 * @returns {string | undefined} What is wrong with the link, if anything.
 */
function fault(file, link) {
  const [address, anchor] = link.split("#");
  const path = unescape(address.split("?")[0]);
  const target = path ? join(path.startsWith("/") ? "." : dirname(file), path) : file;
  if (!existsSync(target)) return "no such file";
  if (!anchor || !target.endsWith(".md")) return undefined;
  return anchors(target).has(unescape(anchor).toLowerCase()) ? undefined : "no such heading";
}

/**
 * @param {string} file
 * @returns {string[]} One report for each broken link.
 */
function brokenLinks(file) {
  return proseLines(file).flatMap((line, index) =>
    [...line.replace(/`[^`]*`/g, "").matchAll(LINK)].flatMap((match) => {
      const link = match[1] ?? match[2];
      const problem = EXTERNAL.test(link) ? undefined : fault(file, link);
      return problem ? [`${file}:${index + 1}: ${link}: ${problem}`] : [];
    }),
  );
}

try {
  const paths = process.argv.length > 2 ? process.argv.slice(2) : ["."];
  const files = paths.flatMap((path) => (statSync(path).isFile() ? [path] : markdownFiles(path)));
  const broken = files.flatMap(brokenLinks);
  const summary = `Files: ${files.length}, broken links: ${broken.length}`;
  process.stdout.write(`${[...broken, summary].join("\n")}\n`);
  process.exitCode = broken.length > 0 ? 1 : 0;
} catch (error) {
  process.stderr.write(`${error instanceof Error ? error.message : error}\n`);
  process.exitCode = 2;
}
