// Starting and ending the watch over one process, or one worker thread.
"use strict";

const { isMainThread } = require("node:worker_threads");
const asked = require("./asked.cjs");
const awaits = require("./awaits.cjs");
const clients = require("./clients.cjs");
const exceptions = require("./exceptions.cjs");
const guard = require("./guard.cjs");
const redirecting = require("./redirecting.cjs");
const log = require("./log.cjs");
const { quietly } = require("./patching.cjs");
const responses = require("./responses.cjs");
const spans = require("./spans.cjs");
const stopping = require("./stopping.cjs");

function begin() {
  if (!process.env.STREAMDOCTOR_ALLOW_NETWORK) guard.install();
  stopping.install();
  awaits.install(exceptions.noteRaised, responses.noteCallEnded);
  exceptions.install();
  clients.install();
  redirecting.install();
  spans.install();
  if (isMainThread) asked.listenIfService();
  process.on("beforeExit", quietly(responses.reportKeptAlive));
  process.on("exit", quietly(end));
  if (isMainThread) log.write("hello");
}

function end() {
  responses.reportUnfinished();
  if (isMainThread) log.write("bye");
  exceptions.stopWatchingThrows();
}

module.exports = { begin };
