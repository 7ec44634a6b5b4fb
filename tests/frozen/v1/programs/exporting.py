"""With a client that the probe does not watch, swallows a failure and exports a span over OTLP."""

import contextlib
import json
import os
from http.client import HTTPException
from urllib.request import Request, urlopen

from chat import BODY, URL


def post(url, value):
    request = Request(url, json.dumps(value).encode(), {"content-type": "application/json"})
    with urlopen(request) as response:
        response.read()


with contextlib.suppress(HTTPException, OSError):
    post(URL, BODY)

span = {
    "traceId": "5b" * 16,
    "spanId": "7e" * 8,
    "name": "chat demo-model",
    "startTimeUnixNano": "1000",
    "endTimeUnixNano": "2000",
    "attributes": [{"key": "gen_ai.request.model", "value": {"stringValue": "ft:gpt-4o:2024"}}],
}
export = {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}
post(os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/traces", export)
