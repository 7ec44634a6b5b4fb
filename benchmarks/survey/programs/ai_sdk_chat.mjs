// pins: ai@7.1.5 @ai-sdk/openai@4.0.133 zod@4.6.7
// title: AI SDK
// The tool loop of Vercel's AI SDK, over Chat Completions.
import { openai } from "@ai-sdk/openai";
import { isStepCount, streamText, tool } from "ai";
import { z } from "zod";

const weather = tool({
  description: "The weather in a city",
  inputSchema: z.object({ city: z.string() }),
  execute: async ({ city }) => `Sun in ${city}`,
});
const time = tool({
  description: "The time of day",
  inputSchema: z.object({}),
  execute: async () => "Noon",
});

const result = streamText({
  model: openai.chat("gpt-4o"),
  prompt: "What is the weather?",
  tools: { weather, time },
  stopWhen: isStepCount(5),
});
for await (const part of result.stream) {
  if (part.type === "error") throw part.error;
  if (part.type === "text-delta") process.stdout.write(part.text);
}
if ((await result.finishReason) !== "stop") throw new Error("the answer is not whole");
const usage = await result.usage;
console.log(`\n${usage.inputTokens} tokens in, ${usage.outputTokens} out`);
