// Refusing connections that leave loopback. It guards against accidents, and is no sandbox.
"use strict";

const net = require("node:net");
const { hostname } = require("node:os");
const log = require("./log.cjs");
const { quietly, replace } = require("./patching.cjs");

const { setImmediate } = globalThis;
const LOCAL_ADDRESS = /^((::ffff:)?127\.[\d.]+|0\.0\.0\.0|[0:]+1?)$/;

function install() {
  replace(net.Socket.prototype, "connect", guarded);
}

/** @param {(...args: any[]) => net.Socket} connect */
function guarded(connect) {
  return /** @this {net.Socket} */ function (/** @type {any[]} */ ...args) {
    const host = quietly(foreignHost)(args);
    if (!host) return connect.apply(this, args);
    log.write("refused", { host });
    const error = new Error(`streamdoctor refused a connection to ${host} during a replay`);
    Object.assign(this, { connecting: true });
    setImmediate(() => this.destroy(Object.assign(error, { code: "ECONNREFUSED" })));
    return this;
  };
}

/** @param {any[]} args */
function foreignHost(args) {
  // `net.connect` passes its arguments on in one array.
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  const host = typeof first === "object" ? !first.path && first.host : second;
  if (typeof host !== "string" || !host) return undefined;
  const name = host.toLowerCase();
  const isLocal = net.isIP(name)
    ? LOCAL_ADDRESS.test(name)
    : /(^|\.)localhost\.?$/.test(name) || name === hostname().toLowerCase();
  return isLocal ? undefined : host;
}

module.exports = { foreignHost, install };
