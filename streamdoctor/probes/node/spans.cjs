// Spans of OpenTelemetry's SDK, seen where they start and end.
// Neither a processor nor an exporter would do: a program may have none, or replace them all.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const Module = require("node:module");
const awaits = require("./awaits.cjs");
const log = require("./log.cjs");
const { masked } = require("./masking.cjs");
const { observe, quietly, replace } = require("./patching.cjs");
const places = require("./places.cjs");

/**
 * @typedef {object} Span What versions 1 and 2 of the SDK have in common, and their parents.
 * @property {string} name
 * @property {Record<string, unknown>} attributes
 * @property {{code: number, message?: string}} status
 * @property {{name: string, attributes?: object}[]} events
 * @property {boolean} ended
 * @property {() => {spanId: string}} spanContext
 * @property {() => boolean} isRecording
 * @property {string} [parentSpanId]
 * @property {{spanId: string}} [parentSpanContext]
 */

// It is CommonJS, also for a program that imports it.
const TRACER_FILE = /[\\/]@opentelemetry[\\/]sdk-trace(-base)?[\\/]build[\\/]src[\\/]Tracer\.js$/;
const TRACING_CODE = /^node:|[\\/]@opentelemetry[\\/](api[\\/]|sdk-|context-)/;
const PACKAGE = /.*[\\/]node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+)/;
const HTTP_ATTRIBUTES = ["http.request.method", "http.method"];
const STATUSES = ["UNSET", "OK", "ERROR"];
const DEPTH = 24;

/**
 * The spans that were started on the way to the running code, with the latest last. OpenTelemetry's
 * own context lacks those that the program does not make active.
 * @type {AsyncLocalStorage<Span[]>}
 */
const lineage = new AsyncLocalStorage();
/** @type {WeakSet<object>} */
const watchedPrototypes = new WeakSet();

function install() {
  replace(Module.prototype, "load", (load) => {
    /** @this {Module} @param {string} file */
    return function (file, ...rest) {
      const result = load.call(this, file, ...rest);
      if (TRACER_FILE.test(file)) quietly(watchTracer)(this.exports.Tracer);
      return result;
    };
  });
}

/** @param {Function} Tracer */
function watchTracer(Tracer) {
  replace(Tracer.prototype, "startSpan", (startSpan) => {
    /** @this {object} */
    return function (...args) {
      const span = startSpan.apply(this, args);
      quietly(noteStart)(span);
      return span;
    };
  });
}

/** @param {Span} span */
function noteStart(span) {
  if (!span.isRecording()) return;
  const prototype = Object.getPrototypeOf(span);
  if (!watchedPrototypes.has(prototype)) observe(prototype, "end", noteEnd);
  watchedPrototypes.add(prototype);

  // The span of an HTTP request would come between a call and the model span above it.
  const isOfHttp = HTTP_ATTRIBUTES.some((name) => name in span.attributes);
  if (!isOfHttp) lineage.enterWith([...openInLineage(), span]);
  log.write("span-start", {
    id: idOf(span),
    parent: span.parentSpanContext?.spanId ?? span.parentSpanId,
    form: "otel",
    data: dataOf(span),
    owner: maker(),
    task: currentTask(),
    stack: masked(places.stackOf(awaits.originOfCall())),
  });
}

/** @this {Span} */
function noteEnd() {
  if (!this.ended) log.write("span-end", { id: idOf(this), cause: "explicit", data: dataOf(this) });
}

/** Node has no tasks, so work is known by the latest open span that led to it. */
function currentTask() {
  const span = openInLineage().at(-1);
  return span && idOf(span);
}

function openInLineage() {
  return (lineage.getStore() ?? []).filter((span) => !span.ended);
}

/** The id that an export has too, so that the span is counted once. @param {Span} span */
function idOf(span) {
  return span.spanContext().spanId.toLowerCase();
}

/** The package that is starting a span, unless the program is. */
function maker() {
  /** @type {NodeJS.CallSite[]} */
  const sites = places.callers(DEPTH);
  const files = sites.map((site) => site.getFileName() ?? "");
  const file = files.find((each) => !TRACING_CODE.test(each)) ?? "";
  return PACKAGE.exec(file)?.[1].replace("\\", "/");
}

/** A span in the shape that Python's console exporter prints. @param {Span} span */
function dataOf({ name, attributes, status, events }) {
  const exceptions = events.filter((event) => event.name === "exception");
  return masked({
    name,
    attributes,
    status: { status_code: STATUSES[status.code], description: status.message },
    events: exceptions.map((event) => ({ name: event.name, attributes: event.attributes ?? {} })),
  });
}

module.exports = { currentTask, install };
