"""ollama for Python, which has an iterator and no helper that puts a stream together."""

import httpx
import ollama

from tests.differential.runners import Got, in_python
from tests.differential.transport import Replying

replying = Replying(httpx, "application/x-ndjson")
client = ollama.Client(replying.url, transport=replying.transport, trust_env=False)


def iterator(body):
    replying.body = body
    if b'"response":' in body.partition(b"\n")[0]:
        return Got(text="".join(line.response or "" for line in client.generate("m", stream=True)))
    messages = [line.message for line in client.chat("m", stream=True)]
    functions = [call.function for message in messages for call in message.tool_calls or ()]
    return Got(
        text="".join(message.content or "" for message in messages),
        has_call_ids=False,
        calls=[(None, function.name, function.arguments) for function in functions],
    )


RUNNERS = [in_python("ollama for Python", "ollama", {"the iterator": iterator})]
