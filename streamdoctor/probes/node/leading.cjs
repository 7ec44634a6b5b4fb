// Leading `fetch` to the stand-in, when it calls a model's API at an address fixed in the program.
"use strict";

const { foreignHost } = require("./guard.cjs");
const { quietly, replace } = require("./patching.cjs");

const { STREAMDOCTOR_LEAD: LEAD, STREAMDOCTOR_MODEL_PATH: MODEL_PATH } = process.env;

function install() {
  if (!LEAD || !MODEL_PATH || typeof globalThis.fetch !== "function") return;
  replace(globalThis, "fetch", (original) => function fetch(...args) {
    return original.apply(this, quietly(led)(...args) ?? args);
  });
}

/** The arguments to call with in place of these, if any. */
function led(input, init) {
  const isRequest = input instanceof Request;
  const url = new URL(isRequest ? input.url : input);
  const method = init?.method ?? (isRequest ? input.method : "GET");
  const isModelCall = method.toUpperCase() === "POST" && new RegExp(MODEL_PATH).test(url.pathname);
  const host = url.hostname.replace(/^\[|\]$/g, "");
  if (!isModelCall || !foreignHost([{ host }])) return undefined;
  const address = LEAD + url.pathname + url.search;
  return [isRequest ? new Request(address, input) : address, init];
}

module.exports = { install };
