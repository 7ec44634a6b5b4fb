// Errors that reach the program's own code, and those that nothing handles.
"use strict";

/** @import { Frame } from "./places.cjs" */

const { isMainThread } = require("node:worker_threads");
const log = require("./log.cjs");
const { observe, quietly } = require("./patching.cjs");
const places = require("./places.cjs");
const responses = require("./responses.cjs");

const DEPTH = 16;

/** @type {import("node:inspector").Session | undefined} */
let session;
/** @type {string | undefined} */
let lastStated;

function install() {
  process.on("uncaughtExceptionMonitor", quietly(noteUncaught));
  // An error that is given to a callback is never thrown, but the program may report it.
  for (const method of ["error", "warn", "log"]) {
    observe(console, method, (...values) => {
      const error = values.find((value) => value instanceof Error);
      if (error) noteIfInProgram(typeOf(error), "node");
    });
  }
}

/**
 * `outOf` is unset for an error that the program's own code threw.
 * @param {string} error
 * @param {Frame[]} frames
 * @param {string} [outOf]
 */
function noteRaised(error, frames, outOf) {
  const progress = responses.progress();
  if (!Object.keys(progress).length) return;
  const [place] = places.stackOf(frames);
  const fact = { error, place, progress, out_of: outOf };
  const stated = JSON.stringify([fact, responses.countEnded()]);
  if (place && stated !== lastStated) log.write("raised", fact);
  lastStated = stated;
}

function callersBehindEvents() {
  return places.callers(DEPTH).filter((site) => site.getFileName() !== "node:events");
}

/**
 * @param {string} error
 * @param {string} [outOf]
 */
function noteIfInProgram(error, outOf) {
  const sites = callersBehindEvents();
  if (places.isProgram(sites[0])) noteRaised(error, places.programFrames(sites), outOf);
}

/** Only the inspector sees an error that is thrown and caught within one function. */
const watchThrows = quietly(() => {
  if (session) return;
  const inspector = require("node:inspector");
  if (inspector.url()) return; // Somebody is debugging, and the pauses are theirs.
  session = new inspector.Session();
  session.connect();
  session.on("Debugger.paused", ({ params }) => {
    const thrown = /** @type {{ className?: string } | undefined} */ (params.data);
    if (thrown) quietly(noteIfInProgram)(thrown.className ?? "Error");
    session?.post("Debugger.resume");
  });
  session.post("Debugger.enable");
  session.post("Debugger.setPauseOnExceptions", { state: "all" });
});

function stopWatchingThrows() {
  session?.disconnect();
}

/**
 * The program's own listener for a body's errors is its `catch`.
 * @param {import("node:stream").Readable} body
 */
function watchListeners(body) {
  /** @type {Frame[] | undefined} */
  let frames;
  observe(body, "on", (event) => {
    if (event !== "error" && event !== "aborted") return;
    const sites = callersBehindEvents();
    if (places.isProgram(sites[0])) frames = places.programFrames(sites);
  });
  observe(body, "emit", (event) => {
    if (frames && (event === "error" || event === "close") && body.errored) {
      noteRaised(typeOf(body.errored), frames, "node");
    }
  });
}

/** @param {any} error */
function noteUncaught(error) {
  const isHandled =
    process.listenerCount("uncaughtException") || process.hasUncaughtExceptionCaptureCallback();
  // A worker's error goes on to its parent.
  if (isHandled || !isMainThread) return;
  const stack = typeof error?.stack === "string" ? places.stackInText(error.stack) : [];
  log.write("uncaught", { error: typeOf(error), stack });
}

/** @param {any} error */
function typeOf(error) {
  return String(error?.constructor?.name || "Error");
}

module.exports = { install, noteRaised, stopWatchingThrows, watchListeners, watchThrows };
