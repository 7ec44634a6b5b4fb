"""anthropic for Python: the plain iterator and the stream helper."""

import anthropic
import httpx2

from tests.differential.runners import Got, in_python
from tests.differential.transport import Replying, at

REQUEST = {"model": "m", "max_tokens": 1, "messages": []}

replying = Replying(httpx2)
client = anthropic.Anthropic(api_key="x", base_url=replying.url, http_client=replying.client())


def iterator(body):
    replying.body = body
    events = client.messages.create(**REQUEST, stream=True)
    deltas = [at(event, "delta") for event in events if at(event, "type") == "content_block_delta"]
    return Got(text="".join(d.text or "" for d in deltas if at(d, "type") == "text_delta"))


def helper(body):
    replying.body = body
    with client.messages.stream(**REQUEST) as stream:
        message = stream.get_final_message()
    blocks = message.content or ()
    return Got(
        stopped_early=message.stop_reason in ("max_tokens", "refusal"),
        text="".join(block.text or "" for block in blocks if block.type == "text"),
        calls=[(block.id, block.name, block.input) for block in blocks if block.type == "tool_use"],
        usage=(at(message.usage, "input_tokens"), at(message.usage, "output_tokens")),
    )


RUNNERS = [
    in_python(
        "anthropic for Python", "anthropic", {"the iterator": iterator, "the stream helper": helper}
    )
]
