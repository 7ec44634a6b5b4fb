// It stops at the first read, and leaves the response open.
const body = JSON.stringify({ model: "demo-model", stream: true, messages: [] });
const url = `${process.env.OPENAI_BASE_URL}/chat/completions`;
const response = await fetch(url, { method: "POST", body });
await response.body.getReader().read();
console.log(response.status);
