// ollama for Node, which has an iterator and no helper that puts a stream together.
const { Ollama } = require("ollama");

// It warns of each line that is not JSON.
console.warn = () => {};

async function iterator(fetch) {
  const client = new Ollama({ host: "http://127.0.0.1:9", fetch });
  let text = "";
  const calls = [];
  for await (const { message, response } of await client.chat({ model: "m", stream: true })) {
    text += message?.content ?? response ?? "";
    calls.push(...(message?.tool_calls ?? []));
  }
  return { text, calls: calls.map((call) => [call.id, call.function?.name, call.function?.arguments]) };
}

module.exports = { ollama: { "the iterator": iterator } };
