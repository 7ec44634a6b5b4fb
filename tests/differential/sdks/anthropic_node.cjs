// @anthropic-ai/sdk: the plain iterator and the stream helper.
const { Anthropic } = require("@anthropic-ai/sdk");

const REQUEST = { model: "m", max_tokens: 1, messages: [] };

const client = (fetch) =>
  new Anthropic({ apiKey: "x", baseURL: "http://127.0.0.1:9", fetch, logLevel: "off" });

function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

async function iterator(fetch) {
  let text = "";
  for await (const event of await client(fetch).messages.create({ ...REQUEST, stream: true })) {
    if (event?.type === "content_block_delta" && event.delta?.type === "text_delta") {
      text += event.delta.text ?? "";
    }
  }
  return { text };
}

async function helper(fetch) {
  const { content, usage, stop_reason } = await client(fetch).messages.stream(REQUEST).finalMessage();
  const blocks = (type) => content.filter((block) => block.type === type);
  return {
    stopped_early: ["max_tokens", "refusal"].includes(stop_reason),
    guessed: content.some((block) => block.__json_buf && !isJson(block.__json_buf)),
    text: blocks("text").map((block) => block.text ?? "").join(""),
    calls: blocks("tool_use").map((block) => [block.id, block.name, block.input]),
    usage: [usage?.input_tokens, usage?.output_tokens],
  };
}

module.exports = { anthropic: { "the iterator": iterator, "the stream helper": helper } };
