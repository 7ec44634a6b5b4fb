// Finding the stand-in's responses in node:http, and in every copy of undici, which `fetch` is on.
"use strict";

/** @import { Call } from "./responses.cjs" */

const channels = require("node:diagnostics_channel");
const EventEmitter = require("node:events");
const http = require("node:http");
const { Duplex, Readable } = require("node:stream");
const awaits = require("./awaits.cjs");
const exceptions = require("./exceptions.cjs");
const { observe, quietly, replace } = require("./patching.cjs");
const { Watch } = require("./responses.cjs");
const spans = require("./spans.cjs");

const CALL_HEADER = "x-streamdoctor-call";
const BROKEN_CONNECTION = /^(UND_ERR_(SOCKET|BODY_TIMEOUT|RES_CONTENT_LENGTH)|HPE_|ECONNRESET)/;

// The methods of undici's request, as they are named before version 8 and from it on.
const ON_HEADERS = ["onHeaders", "onResponseStart"];
const ON_DATA = ["onData", "onResponseData"];
const ON_COMPLETE = ["onComplete", "onResponseEnd"];
const ON_ERROR = ["onError", "onResponseError"];

// What is known so far of each request.
const calls = new WeakMap();
// Node drops a channel that nothing holds.
/** @type {object[]} */
const held = [];

function install() {
  observe(http.Agent.prototype, "addRequest", (request) => {
    if (!calls.has(request)) calls.set(request, origin());
  });
  subscribe("http.client.response.finish", watchHttp);
  subscribe("undici:request:create", followUndici);
  subscribe("undici:client:sendHeaders", ({ request, socket }) => {
    calls.get(request).socket = socket;
  });
  subscribe("undici:request:headers", ({ request, response }) => {
    /** @type {Buffer[]} */
    const headers = response.headers;
    const at = headers.findIndex((name) => String(name).toLowerCase() === CALL_HEADER);
    const number = at < 0 ? undefined : Number(String(headers[at + 1]));
    Object.assign(calls.get(request), { number, status: response.statusCode });
  });
}

/**
 * @param {string} name
 * @param {(message: any) => void} listener
 */
function subscribe(name, listener) {
  const channel = channels.channel(name);
  channel.subscribe(quietly(listener));
  held.push(channel);
}

function origin() {
  return { frames: awaits.originOfCall(), task: spans.currentTask() };
}

/**
 * @param {Readable} body
 * @param {Call} call
 */
function watch(body, call) {
  exceptions.watchThrows();
  exceptions.watchListeners(body);
  return new Watch(body, call);
}

/** @param {{ request: http.ClientRequest, response: any }} message */
function watchHttp({ request, response }) {
  const number = Number(response.headers[CALL_HEADER]);
  if (!number) return;
  const { socket, statusCode: status } = response;
  // The error is "aborted" whichever side hung up.
  const isBroken = (/** @type {any} */ error) => Boolean(error && (socket.readableEnded || socket.errored?.syscall));
  const call = { frames: [], ...calls.get(request), number, status, socket, isBroken };
  const watched = watch(response, { ...call, client: "http" });
  observe(request, "destroy", () => watched.close());
}

/** @param {{ request: object }} message */
function followUndici({ request }) {
  const isBroken = (/** @type {any} */ error) => BROKEN_CONNECTION.test(error?.code);
  /** @type {Partial<Call>} */
  const call = { client: "undici", ...origin(), isBroken };
  calls.set(request, call);
  /** @type {InstanceType<typeof Watch> | undefined} */
  let watched;

  // undici makes the body's Readable as it takes in the headers, and may keep it private.
  during(request, ON_HEADERS, () => {
    /** @type {any[]} */
    const made = [];
    const undo = observe(EventEmitter, "init", function () {
      made.push(this);
    });
    return () => {
      undo();
      if (!call.number) return;
      const body = made.find((each) => each instanceof Readable && !(each instanceof Duplex));
      const client = body?.constructor === Readable ? "fetch" : "undici";
      watched = watch(body ?? mirror(request), /** @type {Call} */ ({ ...call, client }));
    };
  });

  // Once all has arrived, `fetch` stops passing on a cancel or an abort. Listen in its place.
  during(request, ON_COMPLETE, () => {
    if (!watched) return undefined;
    watched.freeSocket();
    return observe(EventEmitter.prototype, "off", function (event) {
      if (event === "terminated") this.once(event, quietly(() => watched?.close()));
    });
  });
}

/**
 * Stands for the body where undici makes none: `stream` and `dispatch` call the program instead.
 * @param {object} request
 */
function mirror(request) {
  const body = new Readable({ read() {} }).on("error", () => {}).resume();
  during(request, ON_DATA, (chunk) => void body.emit("data", chunk));
  during(request, ON_COMPLETE, () => void body.emit("end"));
  during(request, ON_ERROR, (error) => void body.destroy(error));
  return body;
}

/**
 * Calls `enter` before the method, and what that returned after it.
 * @param {object} owner
 * @param {string[]} names The method is the first of these that the owner has.
 * @param {(...args: any[]) => (() => void) | undefined} enter
 */
function during(owner, names, enter) {
  const name = names.find((each) => each in owner);
  if (!name) return;
  replace(owner, name, (original) => function (...args) {
    const leave = quietly(enter)(...args);
    try {
      return original.apply(this, args);
    } finally {
      if (leave) quietly(leave)();
    }
  });
}

module.exports = { install };
