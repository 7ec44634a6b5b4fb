// A service does not exit, so streamdoctor asks what a request has left open. The question and its
// reply are those of python/asked.py.
"use strict";

const { subscribe } = require("node:diagnostics_channel");
const { existsSync, readFileSync } = require("node:fs");
const { setInterval } = require("node:timers");
const awaits = require("./awaits.cjs");
const log = require("./log.cjs");
const { quietly } = require("./patching.cjs");
const responses = require("./responses.cjs");

const QUESTION = `${process.env.STREAMDOCTOR_FACTS}.question`;
const POLL_MS = 20;

let answered = 0;

function listenIfService() {
  if (!existsSync(QUESTION)) return;
  setInterval(quietly(answer), POLL_MS).unref();
  subscribe("http.server.request.start", awaits.expectCall);
}

function answer() {
  /** @type {[number, string[]]} */
  const [question, ids] = JSON.parse(readFileSync(QUESTION, "utf8"));
  if (question === answered) return;
  answered = question;
  const asked = () => responses.stillOpen().filter((watch) => ids.includes(watch.id));
  for (const watch of asked()) watch.closeIfSpent();
  const open = asked();
  log.write("answered", {
    question,
    progress: Object.fromEntries(open.map((watch) => [watch.id, watch.bytes])),
    reading: open.some((watch) => watch.isInUse()),
    suspended: {},
  });
}

module.exports = { listenIfService };
