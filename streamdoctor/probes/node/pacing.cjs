// Handing a body its chunks one turn of the event loop apart, as a provider's would arrive.
// Over loopback they come at once, and a reader such as readline has them all before it can stop.
"use strict";

const { replace } = require("./patching.cjs");

// Taken now, since a program's tests may replace it.
const { setImmediate } = globalThis;

// A longer body takes several reads from the socket anyway.
const PACED_BYTES = 64 * 1024;

/**
 * @param {import("node:stream").Readable} body
 * @param {(error: any) => boolean} isBroken
 * @returns {() => number} How many bytes are being held back.
 */
function pace(body, isBroken) {
  /** @type {{ size: number, isEnd: boolean, deliver: () => void }[]} */
  const queue = [];
  let bytes = 0;

  function deliverNext() {
    queue.shift()?.deliver();
    // The end of the body comes with its last chunk.
    if (queue[0]?.isEnd) queue.shift()?.deliver();
    if (queue.length) setImmediate(deliverNext);
  }

  /** @type {(action: () => void, size?: number, isEnd?: boolean) => void} */
  const hold = (action, size = 0, isEnd = false) => {
    const deliver = () => body.destroyed || action();
    if (queue.push({ size, isEnd, deliver }) === 1) setImmediate(deliverNext);
  };

  replace(body, "push", (push) => (chunk, ...rest) => {
    const size = chunk?.length ?? 0;
    bytes += size;
    while (bytes > PACED_BYTES && queue.length) queue.shift()?.deliver();
    if (bytes > PACED_BYTES || (!size && !queue.length)) return push.call(body, chunk, ...rest);
    const pieces = Buffer.isBuffer(chunk) ? eventsIn(chunk) : [chunk];
    for (const piece of pieces) {
      hold(() => push.call(body, piece, ...rest), piece?.length, piece === null);
    }
    return true;
  });
  replace(body, "destroy", (destroy) => (error, ...rest) => {
    if (!queue.length || !isBroken(error)) return destroy.call(body, error, ...rest);
    hold(() => destroy.call(body, error, ...rest));
    return body;
  });
  return () => queue.reduce((sum, { size }) => sum + size, 0);
}

/**
 * Node 26's HTTP parser joins the chunks of one read.
 * @param {Buffer} chunk
 */
function eventsIn(chunk) {
  const events = chunk.toString("latin1").split(/(?<=\n\r?\n)/);
  return events.map((event) => Buffer.from(event, "latin1"));
}

module.exports = { pace };
