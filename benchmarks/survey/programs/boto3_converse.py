# pins: boto3==1.43.117
"""Text and token counts from Bedrock Converse."""

from contextlib import closing

import boto3

client = boto3.client("bedrock-runtime", region_name="us-east-1")
messages = [{"role": "user", "content": [{"text": "When is low tide?"}]}]
reply = client.converse_stream(modelId="amazon.nova-pro-v1:0", messages=messages)
stop_reason = None
with closing(reply["stream"]) as stream:
    for event in stream:
        if "contentBlockDelta" in event:
            print(event["contentBlockDelta"]["delta"].get("text", ""), end="")
        elif "messageStop" in event:
            stop_reason = event["messageStop"]["stopReason"]
        elif "metadata" in event:
            print(f"\n{event['metadata']['usage']}")
if stop_reason != "end_turn":
    raise SystemExit("the answer is not whole")
