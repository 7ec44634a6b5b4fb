// cohere-ai, which has an iterator and no helper that puts a stream together.
const { CohereClientV2 } = require("cohere-ai");

// It warns of each event that does not fit its types.
console.warn = () => {};

async function iterator(fetch) {
  const client = new CohereClientV2({ token: "x", baseUrl: "http://127.0.0.1:9", fetch });
  const got = { text: "", events: [], usage: [null, null] };
  for await (const event of await client.chatStream({ model: "m", messages: [] })) {
    const { type, delta } = event;
    got.events.push(["", inSnakeCase(event)]);
    if (type === "content-start" || type === "content-delta") {
      got.text += delta?.message?.content?.text ?? "";
    } else if (type === "message-end" && delta?.usage?.tokens) {
      got.usage = [delta.usage.tokens.inputTokens, delta.usage.tokens.outputTokens];
    }
  }
  return got;
}

function inSnakeCase(value) {
  if (value?.constructor !== Object) return value;
  const respelled = (key) => key.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
  return Object.fromEntries(Object.entries(value).map(([k, v]) => [respelled(k), inSnakeCase(v)]));
}

module.exports = { cohere: { "the iterator": iterator } };
