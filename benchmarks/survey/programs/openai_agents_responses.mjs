// pins: @openai/agents@0.20.0 zod@4.6.7
// An agent of the OpenAI Agents SDK, over Responses.
import { Agent, run, setTracingDisabled, tool } from "@openai/agents";
import { z } from "zod";

setTracingDisabled(true);

const weather = tool({
  name: "weather",
  description: "The weather in a city",
  parameters: z.object({ city: z.string() }),
  execute: ({ city }) => `Sun in ${city}`,
});
const time = tool({
  name: "time",
  description: "The time of day",
  parameters: z.object({}),
  execute: () => "Noon",
});

const agent = new Agent({ name: "Forecaster", model: "gpt-4o", tools: [weather, time] });
const result = await run(agent, "What is the weather?", { stream: true });
for await (const text of result.toTextStream()) process.stdout.write(text);
await result.completed;
