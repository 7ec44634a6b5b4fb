// pins: ai@6.0.347 @ai-sdk/openai@3.0.141 zod@4.6.7
// A tool loop on Vercel's AI SDK, over Chat Completions.
import { openai } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const tools = {
  get_weather: tool({
    description: "The weather in a city",
    inputSchema: z.object({ city: z.string() }),
    execute: async ({ city }) => `Sunny in ${city}`,
  }),
  get_time: tool({
    description: "The time of day",
    inputSchema: z.object({}),
    execute: async () => "Noon",
  }),
};

const stop = new AbortController();
const result = streamText({
  model: openai.chat("gpt-4o"),
  prompt: "What are the time and the weather in Oslo?",
  tools,
  stopWhen: stepCountIs(5),
  abortSignal: stop.signal,
  onError() {}, // The loop below throws it.
});
let text = "";
try {
  for await (const part of result.fullStream) {
    if (part.type === "error") throw new Error("the stream failed", { cause: part.error });
    if (part.type === "text-delta") text += part.text;
    if (part.type === "finish-step" && (part.rawFinishReason ?? "error") === "error") {
      throw new Error("the answer is not whole");
    }
  }
} finally {
  stop.abort();
}
console.log(text);
