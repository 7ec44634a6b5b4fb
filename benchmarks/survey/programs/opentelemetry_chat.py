# pins: opentelemetry-instrumentation-openai-v2==2.4b0 opentelemetry-util-genai==0.4b0 opentelemetry-sdk==1.46.1 openai==3.76.1 httpx==0.29.0
# title: OpenTelemetry
# role: instrumentation
"""Two calls that OpenTelemetry traces. The program merges nothing, so only spans can be wrong.

The instrumentation imports httpx, which neither it nor openai 3 installs, and it cannot be
imported beside opentelemetry-util-genai 1.3b0.
"""

import os
import sys

from openai import OpenAI
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}]

os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=sys.stderr)))
OpenAIInstrumentor().instrument(tracer_provider=provider)

client = OpenAI()
for options in ({"tools": TOOLS}, {}):
    with client.chat.completions.create(
        model="gpt-4o",
        messages=[{"role": "user", "content": "What is the weather?"}],
        stream=True,
        stream_options={"include_usage": True},
        **options,
    ) as stream:
        finishes = [choice.finish_reason for chunk in stream for choice in chunk.choices]
    if not {"stop", "tool_calls"} & set(finishes):
        raise SystemExit("the answer is not whole")
