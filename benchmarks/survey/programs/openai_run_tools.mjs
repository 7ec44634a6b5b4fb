// pins: openai@7.79.0
// The SDK's own tool loop, over Chat Completions.
import OpenAI from "openai";

const weather = {
  name: "weather",
  description: "The weather in a city",
  parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
  parse: JSON.parse,
  function: ({ city }) => `Sun in ${city}`,
};
const time = {
  name: "time",
  description: "The time of day",
  parameters: { type: "object", properties: {} },
  function: () => "Noon",
};

const runner = new OpenAI().chat.completions.runTools({
  model: "gpt-4o",
  messages: [{ role: "user", content: "What is the weather?" }],
  tools: [weather, time].map((each) => ({ type: "function", function: each })),
  stream: true,
  stream_options: { include_usage: true },
});
runner.on("content", (delta) => process.stdout.write(delta));
await runner.done();
const usage = await runner.totalUsage();
console.log(`\n${usage.prompt_tokens} tokens in, ${usage.completion_tokens} out`);
