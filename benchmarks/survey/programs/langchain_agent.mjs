// pins: langchain@1.6.7 @langchain/openai@1.8.5 @langchain/core@1.5.1 zod@4.6.7
// title: LangChain.js
// LangChain's agent, over Chat Completions.
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, tool } from "langchain";
import { z } from "zod";

const weather = tool(({ city }) => `Sun in ${city}`, {
  name: "weather",
  description: "The weather in a city",
  schema: z.object({ city: z.string() }),
});
const time = tool(() => "Noon", {
  name: "time",
  description: "The time of day",
  schema: z.object({}),
});

const agent = createAgent({ model: new ChatOpenAI({ model: "gpt-4o" }), tools: [weather, time] });
const messages = [{ role: "user", content: "What is the weather?" }];
// A streamed agent's messages have no finish reason. Only a callback is told it.
let answer;
const keepAnswer = {
  awaitHandlers: true,
  handleLLMEnd({ generations }) {
    answer = generations[0][0];
  },
};
const options = { streamMode: "messages", callbacks: [keepAnswer] };
for await (const [token] of await agent.stream({ messages }, options)) {
  if (token.type === "ai") process.stdout.write(token.text);
}
if (answer.generationInfo.finish_reason !== "stop") throw new Error("the answer is not whole");
const usage = answer.message.usage_metadata;
if (usage) console.log(`\n${usage.input_tokens} tokens in, ${usage.output_tokens} out`);
