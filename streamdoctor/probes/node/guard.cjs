// Refusing connections to other machines, and naming each host that the program wanted.
// With no sandbox around it, the program is also stopped before it reaches a server on this machine.
"use strict";

const net = require("node:net");
const { hostname } = require("node:os");
const { resolve } = require("node:path");
const log = require("./log.cjs");
const { observe, quietly, replace } = require("./patching.cjs");
const stopping = require("./stopping.cjs");

const { setImmediate } = globalThis;
const LOCAL_ADDRESS = /^((::ffff:)?127\.[\d.]+|0\.0\.0\.0|[0:]+1?)$/;
/** @type {string[]} */
const REACH = JSON.parse(process.env.STREAMDOCTOR_REACH || "[]");
const STAND_IN_PORT = Number(/:(\d+)/.exec(process.env.STREAMDOCTOR_REDIRECT ?? "")?.[1]);

/** @typedef {{ host: string, port: number, path?: string }} Address */

/** @type {Set<net.Server>} */
const ownServers = new Set();

function install() {
  replace(net.Socket.prototype, "connect", guarded);
  if (!stopping.IS_ON) return;
  observe(net.Server.prototype, "listen", /** @this {net.Server} */ function () {
    ownServers.add(this);
  });
  for (const name of ["send", "connect"]) {
    observe(require("node:dgram").Socket.prototype, name, () => stopping.stop("send a datagram"));
  }
}

/** @param {(...args: any[]) => net.Socket} connect */
function guarded(connect) {
  return /** @this {net.Socket} */ function (/** @type {any[]} */ ...args) {
    const address = quietly(addressIn)(args);
    if (!address || REACH.includes(nameOf(address))) return connect.apply(this, args);
    const { host, port, path } = address;
    if (path || isLocal(host)) {
      if (path) log.write("unix-socket", { path: nameOf(address) });
      const isAllowed = !stopping.IS_ON || port === STAND_IN_PORT || isOwnServer(address);
      if (!isAllowed) stopping.stop(`connect to ${nameOf(address)}`);
      return connect.apply(this, args);
    }
    log.write("refused", { host, port: port || undefined });
    const error = new Error(`streamdoctor refused a connection to ${host} during a replay`);
    Object.assign(this, { connecting: true });
    setImmediate(() => this.destroy(Object.assign(error, { code: "ECONNREFUSED" })));
    return this;
  };
}

/**
 * @param {any[]} args
 * @returns {Address}
 */
function addressIn(args) {
  // `net.connect` passes its arguments on in one array.
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  const isPath = typeof first === "string" && Number.isNaN(Number(first));
  const given = typeof first === "object" ? first : { [isPath ? "path" : "port"]: first, host: second };
  const host = (typeof given.host === "string" && given.host) || "localhost";
  return { host: host.toLowerCase(), port: Number(given.port), path: given.path || undefined };
}

/** @param {Address} address */
function nameOf({ host, port, path }) {
  return path ? resolve(path) : `${host}:${port}`;
}

/** @param {Address} address */
function isOwnServer({ host, port, path }) {
  const hosts = ["0.0.0.0", "::", ...(host === "localhost" ? ["127.0.0.1", "::1"] : [host])];
  const addresses = [...ownServers].map((server) => server.address());
  return addresses.some((own) => {
    return typeof own === "string" ? own === path : own?.port === port && hosts.includes(own.address);
  });
}

/** @param {string} host */
function isLocal(host) {
  const name = host.toLowerCase().replace(/^\[|\]$/g, "");
  if (net.isIP(name)) return LOCAL_ADDRESS.test(name);
  return /(^|\.)localhost\.?$/.test(name) || name === hostname().toLowerCase();
}

module.exports = { STAND_IN_PORT, install, isLocal };
