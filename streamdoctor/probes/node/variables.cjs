// Under `record`, keeping the variables that streamdoctor set from changing what the program does.
"use strict";

const { readFileSync } = require("node:fs");
const { fileURLToPath } = require("node:url");
const { quietly } = require("./patching.cjs");
const places = require("./places.cjs");

// Their scripts may run programs that have no probe.
const PACKAGE_MANAGER = /[\\/](npm|npx|yarn|pnpm)(-cli)?(\.c?js)?$/;

function install() {
  if (!PACKAGE_MANAGER.test(process.argv[1] ?? "")) leaveTunnel();
  hideFromFallbacks();
}

/** Puts back the variables that lead a program with no probe through HTTPS_PROXY. */
function leaveTunnel() {
  const before = JSON.parse(process.env.STREAMDOCTOR_UNTUNNELLED ?? "{}");
  for (const [name, value] of Object.entries({ ...before, STREAMDOCTOR_UNTUNNELLED: null })) {
    if (typeof value === "string") process.env[name] = value;
    else delete process.env[name];
  }
}

/** A base-URL variable that the user did not set is unset for a file that has a fallback for it. */
function hideFromFallbacks() {
  /** @type {Map<string | symbol, string[]>} */
  const supplied = new Map(Object.entries(JSON.parse(process.env.STREAMDOCTOR_SUPPLIED ?? "{}")));
  if (!supplied.size) return;
  process.env = new Proxy(process.env, {
    get(variables, name) {
      const value = Reflect.get(variables, name);
      const [given, origin] = supplied.get(name) ?? [];
      const isHidden = given && value === given && quietly(readerFallsBack)(String(name), origin);
      return isHidden ? undefined : value;
    },
    set: (variables, name, value) => Reflect.set(variables, name, value),
  });
}

/**
 * Only the source tells `env.NAME ?? other` from a read that needs a value.
 * @param {string} name
 * @param {string} origin
 */
function readerFallsBack(name, origin) {
  const file = places.callers(4)[0].getFileName() ?? "";
  const source = readFileSync(file.startsWith("file:") ? fileURLToPath(file) : file, "utf8");
  const operator = String.raw`(?:["'\]]*\s*(?:\?\?|\|\|)=?|(?:\s*:\s*\w+)?\s*=(?!=))`;
  const fallbacks = source.matchAll(new RegExp(String.raw`\b${name}${operator}\s*["'\x60]?(\S*)`, "g"));
  return [...fallbacks].some(([, other]) => !other.startsWith(origin) && !other.includes(name));
}

module.exports = { install };
