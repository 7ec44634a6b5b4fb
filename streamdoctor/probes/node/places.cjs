// Whose code a frame runs, and where in the program's source that is.
"use strict";

const { readFileSync } = require("node:fs");
const { SourceMap, findSourceMap } = require("node:module");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { quietly } = require("./patching.cjs");

/** @typedef {NodeJS.CallSite} Site */
/** @typedef {{ file: string, line: number, column: number, name: string | null }} Frame */

const DEEPEST_STACK = 4;
const LONGEST_SOURCE = 200;
const INSTALLED = /[\\/]node_modules[\\/]/;
const PACKAGE_FOLDER = /^.*[\\/]node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+)/;
// They stand between the probe and the code that set it off.
const GO_BETWEENS = ["node:internal/promise_hooks", "node:inspector"];

/** @type {(error: Error, sites: Site[]) => Site[]} */
const asTheyAre = (_error, sites) => sites;

/**
 * V8's call sites, from the innermost, without the probe's own and those of built-ins.
 * @param {number} depth
 * @param {Function} below
 */
function callers(depth, below = callers) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.prepareStackTrace = asTheyAre;
    Error.stackTraceLimit = depth;
    /** @type {{ stack?: any }} */
    const holder = {};
    Error.captureStackTrace(holder, below);
    return /** @type {Site[]} */ (holder.stack).filter((site) => {
      const file = fileOf(site);
      return file && !file.startsWith(__dirname) && !GO_BETWEENS.includes(file);
    });
  } finally {
    Error.prepareStackTrace = prepareStackTrace;
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** @param {Site} site */
function fileOf(site) {
  return site.getFileName() ?? "";
}

/** @param {string} file */
function isProgramFile(file) {
  return !file.startsWith("node:") && !file.startsWith(__dirname) && !INSTALLED.test(file);
}

/**
 * The program's code is running in this site, and is not just awaiting what does.
 * @param {Site | undefined} site
 */
function isProgram(site) {
  return site !== undefined && !site.isAsync() && isProgramFile(fileOf(site));
}

/**
 * Plain values, since a site holds on to the program's objects.
 * @param {Site} site
 * @returns {Frame}
 */
function frameOf(site) {
  return {
    file: fileOf(site),
    line: site.getLineNumber() ?? 0,
    column: site.getColumnNumber() ?? 0,
    name: site.getFunctionName(),
  };
}

/** @param {Site[]} sites */
function programFrames(sites) {
  return sites.filter(isProgram).map(frameOf);
}

/**
 * As facts state them. A bundle's frames that map into a library are left out.
 * @param {Frame[]} frames
 */
function stackOf(frames) {
  const sources = frames.map((frame) => original(frame) ?? frame);
  return sources.filter(({ file }) => isProgramFile(file)).slice(0, DEEPEST_STACK).map(placeOf);
}

/**
 * The same from the text of a stack, in which Node may have applied the source maps already.
 * @param {string} text
 */
function stackInText(text) {
  const lines = text.matchAll(/^ +at (?:async )?(?:(.+?) \()?(.+?):(\d+):(\d+)\)?$/gm);
  const frames = [...lines].map(([, name, file, line, column]) => {
    return { name, file, line: Number(line), column: Number(column) };
  });
  if (!process.sourceMapsEnabled) return stackOf(frames);
  return frames.filter(({ file }) => isProgramFile(file)).slice(0, DEEPEST_STACK).map(placeOf);
}

/** @param {Frame} frame */
function placeOf({ file, line, name }) {
  const source = (linesOf(pathOf(file))?.[line - 1] ?? "").trimEnd();
  const relative = path.relative(process.cwd(), pathOf(file));
  return {
    file: relative.startsWith("..") ? pathOf(file) : relative.replaceAll(path.sep, "/"),
    line,
    function: name || "<module>",
    source: source.length > LONGEST_SOURCE ? `${source.slice(0, LONGEST_SOURCE)}…` : source,
  };
}

/** @param {string} file */
function pathOf(file) {
  return file.startsWith("file:") ? fileURLToPath(file) : file;
}

/**
 * @template Value
 * @param {(key: string) => Value} find
 * @returns {(key: string) => Value | undefined}
 */
function remembered(find) {
  const known = new Map();
  return (key) => {
    if (!known.has(key)) known.set(key, quietly(find)(key));
    return known.get(key);
  };
}

const linesOf = remembered((file) => readFileSync(file, "utf8").split("\n"));

/** The name and version of the installed package that holds a file, such as `ai@6.0.1`. */
const packageOf = remembered((file) => {
  const folder = PACKAGE_FOLDER.exec(pathOf(file));
  if (!folder) return undefined;
  const { name, version } = JSON.parse(readFileSync(path.join(folder[0], "package.json"), "utf8"));
  return [name ?? folder[1], version].filter(Boolean).join("@");
});

/** A loader such as tsx gives its maps to Node. A compiled file names its own. */
const sourceMapOf = remembered((file) => {
  const base = pathToFileURL(pathOf(file));
  const loaded = findSourceMap(file);
  if (loaded) return { map: loaded, base };
  const lines = linesOf(pathOf(file)) ?? [];
  const comment = lines.findLast((line) => line.startsWith("//# sourceMappingURL="));
  if (!comment) return undefined;
  const address = new URL(comment.slice(comment.indexOf("=") + 1).trim(), base);
  const isInline = address.protocol === "data:";
  const text = isInline ? Buffer.from(address.href.split(",")[1], "base64") : readFileSync(address);
  const payload = JSON.parse(text.toString());
  const root = (payload.sourceRoot ?? "").replace(/[^/]$/, "$&/");
  payload.sources = payload.sources.map((/** @type {string} */ source) => root + source);
  return { map: new SourceMap(payload), base: isInline ? base : address };
});

const original = quietly((/** @type {Frame} */ frame) => {
  const found = sourceMapOf(frame.file);
  const entry = found?.map.findEntry(frame.line - 1, frame.column - 1);
  if (!found || !entry || !("originalSource" in entry) || !entry.originalSource) return undefined;
  const file = new URL(entry.originalSource, found.base).href;
  return { ...frame, file: pathOf(file), line: entry.originalLine + 1 };
});

module.exports = {
  callers,
  fileOf,
  frameOf,
  isProgram,
  packageOf,
  programFrames,
  stackInText,
  stackOf,
};
