// A relay on node:http. With the argument `leaky`, it leaves its call open when its client goes.
import { createServer } from "node:http";

const isLeaky = process.argv[2] === "leaky";

async function relay(request, response) {
  const body = Buffer.concat(await request.toArray());
  const stop = new AbortController();
  if (!isLeaky) response.on("close", () => stop.abort());
  const url = `${process.env.OPENAI_BASE_URL}/chat/completions`;
  const upstream = await fetch(url, { method: "POST", body, signal: stop.signal }); // opens
  response.writeHead(upstream.status, { "content-type": upstream.headers.get("content-type") });
  const reader = upstream.body.getReader();
  while (!response.destroyed) {
    const { done, value } = await reader.read();
    if (done) break;
    response.write(value);
  }
  response.end();
}

createServer((request, response) => {
  relay(request, response).catch(() => response.destroy());
}).listen(process.env.PORT, "127.0.0.1");
