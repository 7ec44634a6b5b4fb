// Redirecting a call to a model's API to streamdoctor, when its address is fixed in the program.
// It is done in the HTTP client, where the path is known before anything connects. So every other
// call goes on exactly as it would have, and a call that is redirected needs no certificate.
"use strict";

const http = require("node:http");
const https = require("node:https");
const Module = require("node:module");
const { STAND_IN_PORT, isLocal } = require("./guard.cjs");
const { observe, quietly, replace } = require("./patching.cjs");

/** @import { Method } from "./patching.cjs" */

const { STREAMDOCTOR_REDIRECT: REDIRECT = "", STREAMDOCTOR_MODEL_CALL: MODEL_CALL = "" } = process.env;
const IS_RECORDING = !process.env.STREAMDOCTOR_CONTENT;
// Their scripts may run programs that have no probe.
const PACKAGE_MANAGER = /[\\/](npm|npx|yarn|pnpm)(-cli)?(\.c?js)?$/;
const UNDICI_BASE = /[\\/]undici[\\/]lib[\\/](dispatcher[\\/])?dispatcher-base\.js$/;
const GLOBAL_DISPATCHER = Symbol.for("undici.globalDispatcher.1");
// Marks the options of a call that is on its way through one of undici's proxy agents.
const PROXIED = Symbol("proxied");

// Taken now, since a program's tests may replace them.
const { request: httpRequest } = http;
/** @type {Method} */
const addPlainRequest = Reflect.get(http.Agent.prototype, "addRequest");
/** @type {Map<string, Promise<boolean>>} */
const questions = new Map();
/** @type {WeakSet<object>} */
const patched = new WeakSet();

function install() {
  if (IS_RECORDING && !PACKAGE_MANAGER.test(process.argv[1] ?? "")) quietly(leaveTunnel)();
  if (!REDIRECT || !MODEL_CALL) return;
  redirectAgent(http.Agent.prototype);
  // Older proxy agents do not inherit from Node's.
  observe(https, "request", (/** @type {any[]} */ ...args) => {
    const agent = args.find((each) => each?.agent)?.agent;
    if (agent && !(agent instanceof http.Agent) && hasProxy(agent)) redirectAgent(agent);
  });
  replace(Module.prototype, "load", (/** @type {Method} */ load) => {
    return /** @this {Module} */ function (/** @type {string} */ file) {
      const result = load.call(this, file);
      if (UNDICI_BASE.test(file)) quietly(redirectUndicis)(this.exports.prototype);
      return result;
    };
  });
  if (typeof globalThis.fetch !== "function") return;
  observe(globalThis, "fetch", (/** @type {unknown} */ _input, /** @type {any} */ init) => {
    void Response; // Node loads its own undici when this is first read.
    redirectUndicis(init?.dispatcher);
  });
}

/** Puts back the variables that redirect a program with no probe through HTTPS_PROXY. */
function leaveTunnel() {
  const before = JSON.parse(process.env.STREAMDOCTOR_UNTUNNELLED ?? "{}");
  for (const [name, value] of Object.entries({ ...before, STREAMDOCTOR_UNTUNNELLED: null })) {
    if (typeof value === "string") process.env[name] = value;
    else delete process.env[name];
  }
}

/**
 * The address to call in place of this one, if any.
 * @param {string} method
 * @param {URL} url
 * @param {boolean} isProxied
 */
function redirected(method, url, isProxied) {
  const isModelCall = new RegExp(MODEL_CALL).test(`${method.toUpperCase()} ${url.pathname}`);
  if (!isModelCall) return undefined;
  // A local address with no port is how a client names a Unix socket.
  if (isLocal(url.hostname) && [0, STAND_IN_PORT].includes(Number(url.port))) return undefined;
  // The recorder knows of no proxy in the program's code.
  const isProxyKnown = Object.keys(process.env).some((name) => /^(https|all)_proxy$/i.test(name));
  if (IS_RECORDING && isProxied && !isProxyKnown) return undefined;
  const base = REDIRECT.replace("{origin}", `${url.protocol.slice(0, -1)}/${url.host}`);
  return { base, meantFor: url, url: new URL(base + url.pathname + url.search) };
}

/**
 * streamdoctor declines a server of the program's own, and a host that it could not record.
 * @param {{ base: string, meantFor: URL }} to
 * @param {() => void} redirect
 * @param {() => void} goDirect
 * @param {(error: Error) => void} fail
 */
function ifTaken({ base, meantFor }, redirect, goDirect, fail) {
  if (!IS_RECORDING && !isLocal(meantFor.hostname)) return redirect();
  const headers = { "x-streamdoctor-origin": meantFor.origin };
  const answer = questions.get(meantFor.origin) ?? new Promise((resolve) => {
    httpRequest(`${base}/`, { method: "OPTIONS", headers, agent: new http.Agent() })
      .on("response", (response) => resolve(response.resume().statusCode === 200))
      .on("error", () => resolve(false))
      .end();
  });
  questions.set(meantFor.origin, answer);
  answer.then((isTaken) => (isTaken ? redirect() : goDirect())).catch(fail);
}

/** @param {any} agent */
function hasProxy(agent) {
  return Object.keys(agent).some((key) => /proxy/i.test(key) && agent[key]);
}

/**
 * Any other agent that makes its own connections may be a mock. agentkeepalive's is none.
 * @param {any} agent
 */
function isOrdinary(agent) {
  const usual = [http, https].map(({ Agent }) => Reflect.get(Agent.prototype, "createConnection"));
  return usual.includes(agent.createConnection) || "freeSocketTimeout" in agent.options;
}

/**
 * @param {any} agent
 * @param {any} request
 * @param {any} options
 */
function ledRequest(agent, request, options) {
  if (!hasProxy(agent) && !isOrdinary(agent)) return undefined;
  if (!request.path.startsWith("/")) return redirected(request.method, new URL(request.path), true);
  if (request.socketPath) return undefined;
  // The `host` header may name another server than the one that is called.
  const host = request.host.includes(":") ? `[${request.host}]` : request.host;
  const url = new URL(`${request.protocol}//${host}:${options.port ?? ""}${request.path}`);
  return redirected(request.method, url, hasProxy(agent));
}

/**
 * The agents of node:http and node:https, which carry axios and node-fetch.
 * @param {object} owner
 */
function redirectAgent(owner) {
  if (patched.has(owner)) return;
  patched.add(owner);
  replace(owner, "addRequest", (/** @type {Method} */ addRequest) => {
    return /** @this {object} */ function (/** @type {any} */ request, /** @type {any} */ options) {
      const goDirect = () => addRequest.call(this, request, options);
      const to = quietly(ledRequest)(this, request, options);
      if (!to) return goDirect();
      const redirect = () => {
        readdress(request, to.url.pathname + to.url.search);
        const { hostname: host, port } = to.url;
        request.agent = new http.Agent();
        addPlainRequest.call(request.agent, request, { host, port, timeout: options.timeout });
      };
      return ifTaken(to, redirect, goDirect, (error) => request.destroy(error));
    };
  });
}

/**
 * The request's first line may have been queued while streamdoctor was being asked.
 * @param {any} request
 * @param {string} path
 */
function readdress(request, path) {
  const [before, after] = [request.path, path].map((each) => `${request.method} ${each} `);
  const [first] = request.outputData;
  if (typeof first?.data === "string") first.data = first.data.replace(before, () => after);
  if (request._header) request._header = request._header.replace(before, () => after);
  request.path = path;
}

/**
 * The global dispatcher may belong to another copy of undici than this one does.
 * @param {unknown} dispatcher
 */
function redirectUndicis(dispatcher) {
  redirectUndici(dispatcher);
  redirectUndici(Reflect.get(globalThis, GLOBAL_DISPATCHER));
}

/**
 * Every dispatcher of one copy of undici inherits `dispatch`, and each call ends in a Client's.
 * @param {any} dispatcher
 */
function redirectUndici(dispatcher) {
  let base = dispatcher;
  while (base && base.constructor.name !== "DispatcherBase") base = Object.getPrototypeOf(base);
  if (!base || patched.has(base)) return;
  patched.add(base);
  const target = quietly((/** @type {any} */ client, /** @type {any} */ options) => {
    if (client.constructor.name !== "Client") return undefined;
    const url = new URL(hidden(client, "url").origin + options.path);
    return redirected(options.method, url, PROXIED in options);
  });
  replace(base, "dispatch", (/** @type {Method} */ dispatch) => {
    return /** @this {any} */ function (/** @type {any} */ options, /** @type {any} */ handler) {
      const to = target(this, options);
      if (!to) return dispatch.call(this, marked(this, options), handler);
      const redirect = () => {
        const twin = new this.constructor(to.url.origin, {
          headersTimeout: hidden(this, "headers timeout"),
          bodyTimeout: hidden(this, "body timeout"),
        });
        const path = to.url.pathname + to.url.search;
        dispatch.call(twin, { ...options, origin: to.url.origin, path }, handler);
        twin.close(() => {}); // It lets the call finish first.
      };
      const goDirect = () => dispatch.call(this, options, handler);
      ifTaken(to, redirect, goDirect, (error) => handler.onError?.(error));
      return true;
    };
  });
}

/**
 * An agent with a connector of its own is what a proxy agent sends its calls through.
 * @param {any} dispatcher
 * @param {any} options
 */
function marked(dispatcher, options) {
  const isAgent = dispatcher.constructor.name === "Agent";
  const hasConnector = isAgent && typeof hidden(dispatcher, "options")?.connect === "function";
  return hasConnector ? { ...options, [PROXIED]: true } : options;
}

/**
 * undici keeps its fields under symbols.
 * @param {any} owner
 * @param {string} name
 */
function hidden(owner, name) {
  const symbol = Object.getOwnPropertySymbols(owner).find((each) => each.description === name);
  return symbol && owner[symbol];
}

module.exports = { install };
