// Runs one SDK's script on each body that comes as a line of JSON, and answers with a line.
// The script exports { dialect: { way: async (fetch, body) => the fields of a Got } }.
const { createInterface } = require("node:readline");

const dialects = require(process.argv[2]);
const CONTENT_TYPES = { ollama: "application/x-ndjson" };

async function attempt(read, dialect, body) {
  const headers = { "content-type": CONTENT_TYPES[dialect] ?? "text/event-stream" };
  try {
    return await read(async () => new Response(body, { headers }), body);
  } catch (error) {
    return { raised: `${error?.constructor?.name}: ${error?.message}` };
  }
}

async function main() {
  for await (const line of createInterface({ input: process.stdin })) {
    const { dialect, body } = JSON.parse(line);
    const got = {};
    for (const [way, read] of Object.entries(dialects[dialect])) {
      got[way] = await attempt(read, dialect, Buffer.from(body, "base64"));
    }
    process.stdout.write(`${JSON.stringify(got)}\n`);
  }
}

main();
