"""boto3's converse_stream, which has an iterator and no helper that puts a stream together."""

import io
import json

import boto3
from botocore.awsrequest import AWSResponse
from urllib3 import HTTPResponse

from tests.differential.runners import Got, in_python

client = boto3.Session("x", "x", region_name="us-east-1").client(
    "bedrock-runtime", endpoint_url="http://127.0.0.1:9"
)


def events_in(body):
    def reply(request, **_):
        raw = HTTPResponse(io.BytesIO(body), preload_content=False)
        return AWSResponse(request.url, 200, {}, raw)

    # A handler's reply takes the place of the request.
    client.meta.events.register("before-send", reply)
    try:
        return list(client.converse_stream(modelId="m")["stream"])
    finally:
        client.meta.events.unregister("before-send", reply)


def iterator(body):
    got = Got(text="", events=[], usage=(None, None))
    for event in events_in(body):
        # An image comes as bytes, which JSON cannot hold.
        got.events += json.loads(json.dumps(event, default=repr)).items()
        got.text += event.get("contentBlockDelta", {}).get("delta", {}).get("text", "")
        if usage := event.get("metadata", {}).get("usage"):
            got.usage = usage.get("inputTokens"), usage.get("outputTokens")
    return got


RUNNERS = [in_python("boto3 for Python", "bedrock-converse", {"the iterator": iterator})]
