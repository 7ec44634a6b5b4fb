// The AI SDK's own spans, which are also exported over OTLP.
import { openai } from "@ai-sdk/openai";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { streamText } from "ai";

const sdk = new NodeSDK({
  traceExporter: new OTLPTraceExporter(),
  autoDetectResources: false,
  metricReaders: [],
  logRecordProcessors: [],
});
sdk.start();
const options = { prompt: "hi", maxRetries: 0, experimental_telemetry: { isEnabled: true } };
const onError = () => (process.exitCode = 1);
const result = streamText({ model: openai.chat("gpt-4o"), onError, ...options }); // starts
try {
  for await (const delta of result.textStream) process.stdout.write(delta);
} finally {
  await sdk.shutdown();
}
