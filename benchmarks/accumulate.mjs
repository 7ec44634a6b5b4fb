// Prints the best seconds that openai-node's stream helper takes on a body, and its text's length.
// Usage: node accumulate.mjs PACKAGES_FOLDER DIALECT FILE
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

const [folder, dialect, file] = process.argv.slice(2);
const { OpenAI } = createRequire(join(folder, "index.js"))("openai");
const body = readFileSync(file);
const READ_BYTES = 65536;

async function* reads() {
  for (let at = 0; at < body.length; at += READ_BYTES) yield body.subarray(at, at + READ_BYTES);
}

const headers = { "content-type": "text/event-stream" };
const fetch = async () => new Response(ReadableStream.from(reads()), { headers });
const client = new OpenAI({ apiKey: "none", baseURL: "http://127.0.0.1:9/v1", fetch });

async function text() {
  if (dialect === "openai-chat") {
    return client.chat.completions.stream({ model: "m", messages: [] }).finalContent();
  }
  const response = await client.responses.stream({ model: "m", input: "" }).finalResponse();
  return response.output[0].content[0].text;
}

let best = Infinity;
let length = 0;
for (let round = 0; round < 4; round++) {
  const start = performance.now();
  length = (await text()).length;
  best = Math.min(best, (performance.now() - start) / 1000);
}
console.log(best, length);
