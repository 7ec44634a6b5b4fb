// cohere-ai, which has an iterator and no helper that puts a stream together.
const { CohereClientV2 } = require("cohere-ai");

// It warns of each event that does not fit its types.
console.warn = () => {};

async function iterator(fetch) {
  const client = new CohereClientV2({ token: "x", baseUrl: "http://127.0.0.1:9", fetch });
  const got = { text: "", calls: [], usage: [null, null] };
  const calls = new Map();
  for await (const event of await client.chatStream({ model: "m", messages: [] })) {
    const { type, delta } = event;
    const index = event.index ?? null;
    const call = delta?.message?.toolCalls;
    if (type === "content-start" || type === "content-delta") {
      got.text += delta?.message?.content?.text ?? "";
    } else if (type === "tool-call-start" || type === "tool-call-delta") {
      if (type === "tool-call-start" || !calls.has(index)) {
        calls.set(index, [call?.id, call?.function?.name, ""]);
        got.calls.push(calls.get(index));
      }
      calls.get(index)[2] += call?.function?.arguments ?? "";
    } else if (type === "message-end") {
      got.usage = [delta?.usage?.tokens?.inputTokens, delta?.usage?.tokens?.outputTokens];
    }
  }
  return got;
}

module.exports = { cohere: { "the iterator": iterator } };
