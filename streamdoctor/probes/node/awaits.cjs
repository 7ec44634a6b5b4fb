// Following promises: which line of the program set some work going, and what the program awaits.
"use strict";

/** @import { Frame } from "./places.cjs" */

const { inspect } = require("node:util");
const { promiseHooks } = require("node:v8");
const { quietly } = require("./patching.cjs");
const places = require("./places.cjs");

const DEEP = 64;
// Enough to tell who awaits. Deep stacks for every promise of a long stream would be slow.
const SHALLOW = 4;
const DEEP_STACKS_BEFORE_A_CALL = 50_000;
const DEEP_STACKS_AFTER_A_CALL = 2_000;
const SHALLOW_STACKS = 10_000;
const BRIEFLY = { depth: 0, customInspect: false, maxStringLength: 0, maxArrayLength: 0 };

// For each promise, the program's frames that led to it.
const origins = new WeakMap();
// For each `await` or `then` of the program's that is pending, what it waits for.
const waits = new WeakMap();
// For each promise that was made within a call out of the program, that call.
/** @type {WeakMap<Promise<unknown>, { frame: Frame, callee: string }>} */
const calls = new WeakMap();

/** @type {Frame[] | undefined} */
let running;
let isResumingProgram = false;
let deepStacksLeft = DEEP_STACKS_BEFORE_A_CALL;
let waitsBegun = 0;
let waitsPending = 0;
const marks = new Set();

/**
 * @param {(error: string, frames: Frame[], outOf: string) => void} onRejection
 *   Gets an error's type, and the frames of an `await` at which it is thrown.
 * @param {(frame: Frame, callee: string) => void} onCallEnded
 *   Gets an awaited call out of the program that failed, or whose result is no object.
 */
function install(onRejection, onCallEnded) {
  /** @type {(promise: Promise<unknown>, awaited?: Promise<unknown>) => void} */
  const init = quietly((promise, awaited) => {
    // Far into a stream, only the program's own chains of awaits are followed.
    if (deepStacksLeft-- < -SHALLOW_STACKS && !isResumingProgram) return;
    const sites = places.callers(deepStacksLeft > 0 ? DEEP : SHALLOW, init);
    const frames = places.programFrames(sites);
    origins.set(promise, frames.length ? frames : running);
    const callee = sites[sites.findIndex(places.isProgram) - 1];
    if (callee) calls.set(promise, { frame: frames[0], callee: places.fileOf(callee) });
    if (awaited && places.isProgram(sites[0])) {
      waits.set(promise, { awaited, frames, number: ++waitsBegun });
      waitsPending++;
    }
  });
  const before = quietly((promise) => {
    running = origins.get(promise);
    const wait = endWait(promise);
    isResumingProgram = wait !== undefined;
    if (!wait) return;
    const { error, isPrimitive } = outcomeOf(wait.awaited);
    if (error) onRejection(error, wait.frames, "node");
    const call = calls.get(wait.awaited);
    if (call && (error || isPrimitive)) onCallEnded(call.frame, call.callee);
  });
  const after = () => {
    running = undefined;
    isResumingProgram = false;
  };
  promiseHooks.createHook({ init, before, after, settled: quietly(endWait) });
}

/** @param {Promise<unknown>} promise */
function endWait(promise) {
  const wait = waits.get(promise);
  if (!wait) return undefined;
  waits.delete(promise);
  waitsPending--;
  for (const mark of marks) {
    if (wait.number > mark.waitsBegun) continue;
    mark.wasAwaited = true;
    marks.delete(mark);
  }
  return wait;
}

/**
 * Only `inspect` tells a promise's state without marking its rejection as handled.
 * @param {Promise<unknown>} promise
 */
function outcomeOf(promise) {
  const state = inspect(promise, BRIEFLY).replace(/^[^{]*\{\s*/, "");
  const rejected = /^<rejected> \[?(\w*)/.exec(state);
  if (rejected) return { error: rejected[1] || "Error" };
  return { isPrimitive: /^('|-?\d|(undefined|null|true|false)\b)/.test(state) };
}

/** The program's frames behind a call that is being made now, perhaps many promises later. */
function originOfCall() {
  const frames = places.programFrames(places.callers(DEEP));
  return frames.length ? frames : (running ?? []);
}

/** A response has begun or ended, so another call may be near. */
function expectCall() {
  deepStacksLeft = DEEP_STACKS_AFTER_A_CALL;
}

/** Returns a test: the program has got past a wait that is pending now, and awaits nothing more. */
function markWaits() {
  const mark = { waitsBegun, wasAwaited: false };
  if (waitsPending) marks.add(mark);
  return () => mark.wasAwaited && waitsPending === 0;
}

module.exports = { expectCall, install, markWaits, originOfCall };
