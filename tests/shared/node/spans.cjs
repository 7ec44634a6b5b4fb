// Hand-written spans around two calls at once. The argument names a mistake, or a way to be right.
const { SpanStatusCode, trace } = require("@opentelemetry/api");
const { NodeTracerProvider } = require("@opentelemetry/sdk-trace-node");

const mode = process.argv[2];
process.env.LOADED_API_KEY = "known0to0the0program0alone";
new NodeTracerProvider().register();
const tracer = trace.getTracer("app");

// The second call waits for the first one's headers, so that they are always answered in order.
let latest;

async function ask(span) {
  const body = JSON.stringify({ model: "gpt-4o", messages: [], stream: true });
  const url = `${process.env.OPENAI_BASE_URL}/chat/completions`;
  const send = () => fetch(url, { method: "POST", body });
  latest = latest ? latest.then(send) : send();
  const response = await latest;
  if (mode === "early") span.end();
  await latest; // Both spans stay open until both calls have their headers.
  const text = await response.text();
  if (!response.ok || !text.includes("[DONE]")) throw new Error("the call failed");
}

async function traced(name) {
  const attributes = {
    "gen_ai.request.model": "gpt-4o",
    "http.request.header.authorization": ["Basic aW4gYSBoZWFkZXI="],
    note: `called with ${process.env.LOADED_API_KEY}`,
  };
  const span = tracer.startSpan(name, { attributes }); // starts
  try {
    await ask(span);
  } catch (error) {
    process.exitCode = 1;
    span.recordException(error);
    span.setStatus({ code: mode === "ok" ? SpanStatusCode.OK : SpanStatusCode.ERROR });
    if (mode === "unended") return;
  }
  span.end();
}

traced("first");
traced("second");
