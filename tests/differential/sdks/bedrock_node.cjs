// The AWS SDK's ConverseStream, which has an iterator and no helper that puts a stream together.
const { Readable } = require("node:stream");
const { BedrockRuntime } = require("@aws-sdk/client-bedrock-runtime");

function eventsIn(body) {
  const response = { statusCode: 200, headers: {}, body: Readable.from([body]) };
  const client = new BedrockRuntime({
    region: "us-east-1",
    endpoint: "http://127.0.0.1:9",
    defaultsMode: "standard",
    credentials: { accessKeyId: "x", secretAccessKey: "x" },
    requestHandler: { handle: async () => ({ response }) },
  });
  return client.converseStream({ modelId: "m" });
}

async function iterator(_, body) {
  const got = { text: "", calls: [], usage: [null, null] };
  const calls = new Map();
  for await (const event of (await eventsIn(body)).stream) {
    const block = event.contentBlockStart ?? event.contentBlockDelta ?? {};
    const index = block.contentBlockIndex ?? null;
    const start = block.start?.toolUse;
    const input = block.delta?.toolUse?.input;
    got.text += block.delta?.text ?? "";
    if (start || (input != null && !calls.has(index))) {
      calls.set(index, [start?.toolUseId, start?.name, ""]);
      if (start?.type !== "server_tool_use") got.calls.push(calls.get(index));
    }
    if (input != null) calls.get(index)[2] += input;
    const usage = event.metadata?.usage;
    if (usage) got.usage = [usage.inputTokens, usage.outputTokens];
  }
  return got;
}

module.exports = { "bedrock-converse": { "the iterator": iterator } };
