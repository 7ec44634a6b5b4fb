// pins: @google/genai@3.6.1
// A chat with automatic function calling, over the Gemini API.
import { GoogleGenAI } from "@google/genai";

const city = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const weather = {
  tool: async () => ({ functionDeclarations: [{ name: "weather", parametersJsonSchema: city }] }),
  callTool: async (calls) =>
    calls.map(({ id, name, args }) => ({
      functionResponse: { id, name, response: { output: `Sun in ${args.city}` } },
    })),
};

const chat = new GoogleGenAI({}).chats.create({
  model: "gemini-2.5-flash",
  config: { tools: [weather] },
});
let finishReason;
for await (const chunk of await chat.sendMessageStream({ message: "What is the weather?" })) {
  process.stdout.write(chunk.text ?? "");
  if (chunk.candidates) finishReason = chunk.candidates[0].finishReason;
}
if (finishReason !== "STOP") throw new Error("the answer is not whole");
