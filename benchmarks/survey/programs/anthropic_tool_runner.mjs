// pins: @anthropic-ai/sdk@1.25.0
// The SDK's own tool loop with thinking, over Messages.
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";

const weather = betaTool({
  name: "weather",
  description: "The weather in a city",
  inputSchema: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
  run: ({ city }) => `Sun in ${city}`,
});
const time = betaTool({
  name: "time",
  description: "The time of day",
  inputSchema: { type: "object", properties: {} },
  run: () => "Noon",
});

const runner = new Anthropic().beta.messages.toolRunner({
  model: "claude-sonnet-4-5",
  max_tokens: 4000,
  thinking: { type: "enabled", budget_tokens: 2000 },
  messages: [{ role: "user", content: "What is the weather?" }],
  tools: [weather, time],
  stream: true,
});
for await (const stream of runner) {
  stream.on("text", (delta) => process.stdout.write(delta));
  const { usage } = await stream.finalMessage();
  console.log(`\n${usage.input_tokens} tokens in, ${usage.output_tokens} out`);
}
