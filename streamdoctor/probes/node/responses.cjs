// What becomes of one response. Every client reads its body through a Readable.
"use strict";

/** @import { Frame } from "./places.cjs" */

const { performance } = require("node:perf_hooks");
const { isDeepStrictEqual } = require("node:util");
const awaits = require("./awaits.cjs");
const log = require("./log.cjs");
const { pace } = require("./pacing.cjs");
const { observe, quietly, replace } = require("./patching.cjs");
const places = require("./places.cjs");

/** @typedef {import("node:stream").Readable & { complete?: boolean, _readableState?: any }} Body */
/**
 * @typedef {object} Call
 * @property {"fetch" | "undici" | "http"} client
 * @property {number} number The stand-in's count of it.
 * @property {number} status
 * @property {Frame[]} frames
 * @property {string} [task]
 * @property {import("node:net").Socket & { _handle?: any }} socket
 * @property {(error: any) => boolean} isBroken The connection failed, and the program did not end it.
 */

// Taken now, since a program's tests may replace them.
const { setInterval, clearInterval } = globalThis;
const now = performance.now.bind(performance);

const RECENT_RESPONSES = 16;
const IDLE_MS = 300;
// The end of the blank line after the last event, which a reader of lines has no need of.
const LAST_LINE_BREAK_BYTES = 2;

/** @type {Set<Watch>} */
const open = new Set();
/** @type {Watch[]} */
const recent = [];
let ended = 0;

class Watch {
  id = log.newId();
  bytes = 0;
  #body;
  #call;
  #isIterated = false;
  #isWaiting = false;
  #hasArrived = false;
  #lastReadAt = now();
  #longestPause = 0;
  /** @type {(() => boolean) | undefined} */
  #hasProgramLeft;
  /** @type {string | undefined} */
  #abandonedBy;
  #isUnreferenced = false;
  #countHeldBack = () => 0;
  #timer = setInterval(quietly(() => this.#letProcessExit()), IDLE_MS).unref();

  /**
   * @param {Body} body
   * @param {Call} call
   */
  constructor(body, call) {
    this.#body = body;
    this.#call = call;
    this.#follow(body);
    // `fetch` reads no further than it is asked to.
    if (call.client !== "fetch") this.#countHeldBack = pace(body, call.isBroken);
    open.add(this);
    if (recent.push(this) > RECENT_RESPONSES) recent.shift();
    awaits.expectCall();
    const { number, status, client, frames, task } = call;
    const fields = { call: number, status, client, task, stack: places.stackOf(frames) };
    log.write("open", { id: this.id, is_async: true, is_traced: true, ...fields });
  }

  close() {
    this.#end("close");
  }

  /** undici has taken in the whole body, and the socket may go to another call. */
  freeSocket() {
    this.#hasArrived = true;
    this.#holdProcess();
  }

  /**
   * A call into a library is over, and gave the program nothing that it could close.
   * @param {Frame} frame Where the program made the call.
   * @param {string} callee The library's file.
   */
  noteCallEnded(frame, callee) {
    const { frames, status } = this.#call;
    // The error for a bad status may hold the response, as that of axios does.
    if (status < 300 && isDeepStrictEqual(frames[0], frame)) {
      this.#abandonedBy = places.packageOf(callee);
    }
  }

  reportKeptAlive() {
    if (this.#isUnreferenced) log.write("kept-alive", { id: this.id });
  }

  reportUnfinished() {
    this.closeIfSpent();
    if (!open.has(this)) return;
    log.write("progress", { id: this.id, bytes: this.bytes });
    if (this.#abandonedBy && !this.#isBeingRead()) {
      log.write("read", { id: this.id, libraries: [this.#abandonedBy], is_one_call: true });
    }
  }

  closeIfSpent() {
    const isAllRead = this.#body.readableLength + this.#countHeldBack() <= LAST_LINE_BREAK_BYTES;
    const isAtEnd = isAllRead && (this.#hasArrived || this.#body.complete);
    if (isAtEnd || (this.#hasArrived && this.#call.status >= 300)) this.close();
  }

  isInUse() {
    return Boolean(this.#isBeingRead()) || now() - this.#lastReadAt < IDLE_MS;
  }

  /** @param {Body} body */
  #follow(body) {
    observe(body, "emit", (event, data) => {
      if (event === "data") this.#count(data);
      if (event === "end") this.#end("stop", { how: "end", released: true });
    });
    observe(body, "resume", () => this.#holdProcess());
    observe(body, "destroy", (error) => {
      if (!this.#call.isBroken(error)) return this.close();
      const fields = { error: error.constructor.name, was_unread: !this.#isWanted() };
      return this.#end("stop", { how: "error", released: true, ...fields });
    });
    observe(body, Symbol.asyncIterator, () => (this.#isIterated = true));
    const beforeRead = quietly((/** @type {number | undefined} */ size) => this.#beforeRead(size));
    replace(body, "read", (read) => (size) => {
      if (size === 0) return read.call(body, size);
      const data = read.call(body, beforeRead(size) ?? size);
      this.#isWaiting = data === null;
      return data;
    });
  }

  /**
   * Returns the size to read. A loop gets each chunk apart, as it would from a slower server.
   * @param {number | undefined} size
   */
  #beforeRead(size) {
    this.#holdProcess();
    if (!this.#isWaiting && this.bytes) {
      this.#longestPause = Math.max(this.#longestPause, now() - this.#lastReadAt);
    }
    if (size !== undefined || !this.#isIterated) return size;
    const { buffer, bufferIndex } = this.#body._readableState;
    return (Array.isArray(buffer) ? buffer[bufferIndex] : buffer.head?.data)?.length;
  }

  /** @param {Buffer | string} data */
  #count(data) {
    if (!this.#hasProgramLeft) {
      this.#hasProgramLeft = awaits.markWaits();
      log.write("read", { id: this.id });
    }
    this.bytes += Buffer.byteLength(data, this.#body.readableEncoding ?? undefined);
    this.#lastReadAt = now();
  }

  #isBeingRead() {
    const body = this.#body;
    return body.readableFlowing || (this.#isWaiting && body.listenerCount("readable") > 0);
  }

  /** A slow reader may be between two reads, and a library may read on for nobody. */
  #isWanted() {
    const isBetweenReads = now() - this.#lastReadAt < 2 * this.#longestPause;
    return (this.#isBeingRead() || isBetweenReads) && !this.#hasProgramLeft?.();
  }

  /** A socket that nobody reads would keep a finished program alive until its time is up. */
  #letProcessExit() {
    if (this.#hasArrived || this.isInUse()) return;
    const { socket } = this.#call;
    if (!socket._handle?.reading || !socket._handle.hasRef()) return;
    socket.unref();
    this.#isUnreferenced = true;
  }

  #holdProcess() {
    if (this.#isUnreferenced) this.#call.socket.ref();
    this.#isUnreferenced = false;
  }

  /** @param {string} what */
  #end(what, fields = {}) {
    if (!open.delete(this)) return;
    ended++;
    clearInterval(this.#timer);
    this.#holdProcess();
    awaits.expectCall();
    log.write(what, { id: this.id, cause: "explicit", bytes: this.bytes, ...fields });
  }
}

module.exports = {
  Watch,
  countEnded: () => ended,
  stillOpen: () => [...open],
  /** @type {Watch["noteCallEnded"]} */
  noteCallEnded: (frame, callee) => open.forEach((watch) => watch.noteCallEnded(frame, callee)),
  progress: () => Object.fromEntries(recent.map((watch) => [watch.id, watch.bytes])),
  reportKeptAlive: () => open.forEach((watch) => watch.reportKeptAlive()),
  reportUnfinished: () => open.forEach((watch) => watch.reportUnfinished()),
};
