"""Inside a span, reads one answer whole, and leaves a second open at its first line."""

import httpx
from chat import BODY, URL
from opentelemetry.sdk.trace import TracerProvider

client = httpx.Client()
with TracerProvider().get_tracer("tides").start_as_current_span("answer"):
    httpx.post(URL, json=BODY)
    response = client.send(client.build_request("POST", URL, json=BODY), stream=True)
    lines = response.iter_lines()
    next(lines)
