// Where facts go.
"use strict";

// Taken now, since a program's tests may replace them.
const { openSync, writeSync, closeSync } = require("node:fs");
const { threadId } = require("node:worker_threads");
const { now } = Date;
const { withoutContent } = require("./masking.cjs");
const path = process.env.STREAMDOCTOR_FACTS ?? "";
// Off under `record`, whose traffic is real and whose facts are saved as they are.
const keepsContent = Boolean(process.env.STREAMDOCTOR_CONTENT);

let count = 0;

function newId() {
  return `${process.pid}.${threadId}.${++count}`;
}

/** @param {string} what */
function write(what, fields = {}) {
  try {
    const kept = keepsContent ? fields : withoutContent(fields);
    const line = JSON.stringify({ what, pid: process.pid, t: now() / 1000, ...kept });
    const file = openSync(path, "a");
    try {
      writeSync(file, `${line}\n`);
    } finally {
      closeSync(file);
    }
  } catch {
    // The run is over and its folder is gone, or the disk is full: `bye` is missing.
  }
}

module.exports = { newId, write };
