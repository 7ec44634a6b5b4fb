"""Walks away from a generator that has cleanup to do, and never marks its span."""

import asyncio

import httpx
from chat import BODY, URL, text_of
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

trace.set_tracer_provider(TracerProvider())
ATTRIBUTES = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "ft:gpt-4o:2024",
    "gen_ai.response.id": "chatcmpl-7Qx2",
    "url.full": URL,
    "app.manual": "https://docs.example:8443/tides?port=oban",
    "app.order": "0b5c1e9a-7d42-4f0e-9c3b-5a6d8e2f1b47",
}


async def pieces(client):
    span = trace.get_tracer("tides").start_span("chat ft:gpt-4o:2024", attributes=ATTRIBUTES)
    try:
        async with client.stream("POST", URL, json=BODY) as response:
            async for line in response.aiter_lines():
                yield text_of(line)
    finally:
        span.end()


async def main():
    text = ""
    with trace.get_tracer("tides").start_as_current_span("answer", record_exception=False):
        async for piece in pieces(httpx.AsyncClient()):
            text += piece
            if len(text) > 200:
                break
    print(text[:40])


asyncio.run(main())
