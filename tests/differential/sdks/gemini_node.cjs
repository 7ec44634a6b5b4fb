// @google/genai, which has an iterator and no helper that puts a stream together.
const { GoogleGenAI } = require("@google/genai");

// It warns each time that `text` leaves out a part that is not text.
console.warn = () => {};

async function iterator(fetch) {
  const httpOptions = { baseUrl: "http://127.0.0.1:9", fetch };
  const { models } = new GoogleGenAI({ vertexai: false, apiKey: "x", httpOptions });
  let text = "";
  const calls = [];
  for await (const chunk of await models.generateContentStream({ model: "m", contents: "hi" })) {
    text += chunk.text ?? "";
    calls.push(...(chunk.functionCalls ?? []));
  }
  // Arguments that come in pieces are for the program to put together.
  if (calls.some((call) => call?.willContinue)) return { text };
  return { text, calls: calls.map((call) => [call?.id, call?.name, call?.args]) };
}

module.exports = { gemini: { "the iterator": iterator } };
