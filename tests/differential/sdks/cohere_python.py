"""cohere for Python, which has an iterator and no helper that puts a stream together."""

import logging

import cohere
import httpx

from tests.differential.runners import Got, in_python
from tests.differential.transport import Replying, at

replying = Replying(httpx)
client = cohere.ClientV2(api_key="x", base_url=replying.url, httpx_client=replying.client())


def iterator(body):
    replying.body = body
    # It logs each event that it skips, through the root logger.
    logging.disable()
    try:
        events = list(client.chat_stream(model="m", messages=[]))
    finally:
        logging.disable(logging.NOTSET)
    got = Got(text="", calls=[], usage=(None, None))
    calls = {}
    for event in events:
        message = at(event, "delta", "message")
        call = at(message, "tool_calls")
        match event.type:
            case "content-start" | "content-delta":
                got.text += at(message, "content", "text") or ""
            case "tool-call-start" | "tool-call-delta":
                if event.type == "tool-call-start" or event.index not in calls:
                    calls[event.index] = [at(call, "id"), at(call, "function", "name"), ""]
                    got.calls.append(calls[event.index])
                calls[event.index][2] += at(call, "function", "arguments") or ""
            case "message-end":
                tokens = at(event, "delta", "usage", "tokens")
                got.usage = at(tokens, "input_tokens"), at(tokens, "output_tokens")
    return got


RUNNERS = [in_python("cohere for Python", "cohere", {"the iterator": iterator})]
