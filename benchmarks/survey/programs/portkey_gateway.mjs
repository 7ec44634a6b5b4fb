// pins: @portkey-ai/gateway@1.15.2 @hono/node-server@1.14.1 @hono/node-ws@1.2.0
// title: Portkey gateway
// role: gateway
// check: --through /v1/chat/completions -H 'x-portkey-provider: anthropic' -H 'x-portkey-custom-host: {upstream}/v1'
// Portkey's gateway, which turns Messages into Chat Completions. Each request names its provider.
//
// With the newest @hono/node-server that it allows, it answers every request for a stream with
// HTTP 500. So that is held back: https://github.com/Portkey-AI/gateway/issues/1389
import { Server } from "node:net";

// The gateway has no option for its address, and would listen on every interface.
const listen = Server.prototype.listen;
Server.prototype.listen = function (port) {
  return listen.call(this, port, "127.0.0.1");
};

process.argv.push(`--port=${process.env.PORT}`, "--headless");
await import("@portkey-ai/gateway/build/start-server.js");
