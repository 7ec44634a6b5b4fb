// Where there is no sandbox, ending the program just before it does what could not be undone.
"use strict";

const childProcess = require("node:child_process");
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const { basename, dirname, join, relative, resolve, sep } = require("node:path");
const { fileURLToPath } = require("node:url");
const workers = require("node:worker_threads");
const { observe, quietly, replace } = require("./patching.cjs");

const IS_ON = Boolean(process.env.STREAMDOCTOR_WRITABLE);
/** @type {string[]} */
const WRITABLE = JSON.parse(process.env.STREAMDOCTOR_WRITABLE || "[]");
const REPORT = `${process.env.STREAMDOCTOR_FACTS}.stopped`;
// For each function of node:fs, the positions of the arguments that name what it changes.
const CHANGED_PATHS = {
  ...{ writeFile: [0], appendFile: [0], truncate: [0], unlink: [0], rm: [0], rmdir: [0] },
  ...{ chmod: [0], lchmod: [0], chown: [0], lchown: [0], utimes: [0], lutimes: [0] },
  ...{ mkdtemp: [0], rename: [0, 1], link: [0, 1], copyFile: [1], cp: [1], symlink: [1] },
};
const HARMLESS_DEVICES = ["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty"];
const { O_WRONLY, O_RDWR, O_CREAT, O_TRUNC } = fs.constants;

// Taken now, before they are wrapped.
const { existsSync, openSync, realpathSync, writeSync } = fs;
const kill = process.kill.bind(process);

function install() {
  if (!IS_ON) return;
  watchFiles();
  const startsProcess = () => stop("start a process");
  observe(childProcess.ChildProcess.prototype, "spawn", startsProcess);
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    observe(childProcess, name, startsProcess);
  }
  if ("execve" in process) observe(process, "execve", startsProcess);
  observe(process, "kill", (pid, signal) => {
    if (pid !== process.pid && signal !== 0) stop("signal another process");
  });
  observe(process, "dlopen", (_module, file) => {
    stop(`load ${basename(file)}, whose native code the probe cannot watch`);
  });
  observeConstruction(workers, "Worker", (_file, options) => {
    if (options?.env || options?.execArgv) stop("start a worker that the probe may not watch");
  });
  quietly(watchSqlite)();
  syncBuiltinESMExports();
}

/** @param {string} aboutTo It completes "it was about to". */
function stop(aboutTo) {
  quietly(() => writeSync(openSync(REPORT, "w"), aboutTo))();
  kill(process.pid, "SIGKILL");
}

function watchFiles() {
  for (const [name, positions] of Object.entries(CHANGED_PATHS)) {
    observeEveryForm(name, (...args) => positions.forEach((at) => checkWrite(args[at])));
  }
  for (const name of ["chmod", "chown", "utimes"]) {
    observeEveryForm(`f${name}`, checkDescriptor);
  }
  replace(fs.promises, "open", (open) => async (...args) => {
    const handle = await open(...args);
    for (const name of ["chmod", "chown", "utimes"]) {
      observe(handle, name, () => checkDescriptor(handle.fd));
    }
    return handle;
  });
  observeEveryForm("mkdir", (path) => existsSync(path) || checkWrite(path));
  observeEveryForm("open", (path, flags) => {
    const isWriting = typeof flags === "number"
      ? flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC)
      : typeof flags === "string" && /[wa+]/.test(flags);
    if (isWriting) checkWrite(path);
  });
}

/**
 * With a callback, without one, and as a promise.
 * @param {string} name
 * @param {(...args: any[]) => unknown} before
 */
function observeEveryForm(name, before) {
  /** @type {[object, string][]} */
  const forms = [[fs, name], [fs, `${name}Sync`], [fs.promises, name]];
  for (const [owner, form] of forms) {
    if (typeof Reflect.get(owner, form) === "function") observe(owner, form, before);
  }
}

/** Node 22 and later have it. Loading it warns that it is experimental. */
function watchSqlite() {
  const restore = replace(process, "emitWarning", () => () => {});
  try {
    const sqlite = require("node:sqlite");
    for (const name of ["exec", "prepare"]) {
      observe(sqlite.DatabaseSync.prototype, name, (sql) => {
        if (/\b(attach|vacuum\b.*\binto)\b/is.test(sql)) stop("attach a database");
      });
    }
    observeConstruction(sqlite, "DatabaseSync", (path, options) => {
      if (path !== ":memory:" && !options?.readOnly) checkWrite(path);
    });
  } finally {
    restore();
  }
}

/**
 * @param {any} owner
 * @param {string} name
 * @param {(...args: any[]) => void} before
 */
function observeConstruction(owner, name, before) {
  owner[name] = new Proxy(owner[name], {
    construct(kind, args, target) {
      before(...args);
      return Reflect.construct(kind, args, target);
    },
  });
}

/** @param {number} descriptor One that is open for reading can still change a file's mode. */
function checkDescriptor(descriptor) {
  checkWrite(withoutLinks(`/dev/fd/${descriptor}`));
}

/** @param {unknown} name A descriptor or a handle was checked as it was opened. */
function checkWrite(name) {
  if (typeof name !== "string" && !Buffer.isBuffer(name) && !(name instanceof URL)) return;
  const path = resolve(name instanceof URL ? fileURLToPath(name) : String(name));
  if (HARMLESS_DEVICES.includes(path)) return;
  // Some changes act on a link, and others on what it leads to.
  for (const real of [join(withoutLinks(dirname(path)), basename(path)), withoutLinks(path)]) {
    if (!WRITABLE.some((each) => `${real}${sep}`.startsWith(join(each, sep)))) {
      stop(`change ${real.startsWith(process.cwd() + sep) ? relative(".", real) : real}`);
    }
  }
}

/**
 * @param {string} path It need not exist.
 * @returns {string}
 */
function withoutLinks(path) {
  return existsSync(path) ? realpathSync(path) : join(withoutLinks(dirname(path)), basename(path));
}

module.exports = { IS_ON, install, stop };
