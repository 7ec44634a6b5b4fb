// The AWS SDK's ConverseStream, which has an iterator and no helper that puts a stream together.
const { Readable } = require("node:stream");
const { BedrockRuntime } = require("@aws-sdk/client-bedrock-runtime");

// It warns that a later release will need a newer Node.
process.removeAllListeners("warning");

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
  const got = { text: "", events: [], usage: [null, null] };
  for await (const event of (await eventsIn(body)).stream) {
    got.events.push(...Object.entries(event).filter(([name]) => name !== "$unknown"));
    got.text += event.contentBlockDelta?.delta?.text ?? "";
    const usage = event.metadata?.usage;
    if (usage) got.usage = [usage.inputTokens, usage.outputTokens];
  }
  return got;
}

module.exports = { "bedrock-converse": { "the iterator": iterator } };
