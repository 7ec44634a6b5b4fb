// openai for Node: the plain iterators and the stream helpers of chat and Responses.
const { OpenAI } = require("openai");

const CHAT = { model: "m", messages: [] };
const RESPONSES = { model: "m", input: "hi" };

const client = (fetch) =>
  new OpenAI({ apiKey: "x", baseURL: "http://127.0.0.1:9", fetch, logLevel: "off" });

async function chatIterator(fetch) {
  const contents = [];
  for await (const chunk of await client(fetch).chat.completions.create({ ...CHAT, stream: true })) {
    for (const choice of chunk?.choices ?? []) {
      if (!choice.index) contents.push(choice.delta?.content ?? "");
    }
  }
  // Content that comes as a list of parts is for the program to put together.
  return contents.every((content) => typeof content === "string") ? { text: contents.join("") } : {};
}

async function chatHelper(fetch) {
  const { choices, usage } = await client(fetch).chat.completions.stream(CHAT).finalChatCompletion();
  const message = choices[0]?.message ?? {};
  const calls = (message.tool_calls ?? []).map((call) => [
    call?.id,
    call?.function?.name,
    call?.function?.arguments,
  ]);
  if (message.function_call) {
    calls.push([null, message.function_call.name, message.function_call.arguments]);
  }
  return { text: message.content ?? "", calls, usage: [usage?.prompt_tokens, usage?.completion_tokens] };
}

async function responsesIterator(fetch) {
  for await (const _ of await client(fetch).responses.create({ ...RESPONSES, stream: true }));
  return {};
}

async function responsesHelper(fetch) {
  const { output, output_text, usage } = await client(fetch).responses.stream(RESPONSES).finalResponse();
  const calls = output
    .filter((item) => ["function_call", "custom_tool_call"].includes(item.type))
    .map((item) => [item.call_id, item.name, item.arguments ?? item.input]);
  return { text: output_text ?? "", calls, usage: [usage?.input_tokens, usage?.output_tokens] };
}

module.exports = {
  "openai-chat": { "the iterator": chatIterator, "the stream helper": chatHelper },
  "openai-responses": { "the iterator": responsesIterator, "the stream helper": responsesHelper },
};
