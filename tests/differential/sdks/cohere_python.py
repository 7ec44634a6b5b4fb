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
    got = Got(text="", usage=(None, None))
    got.events = [("", event.model_dump(warnings=False)) for event in events]
    got.call_ends = sum(event.type == "tool-call-end" for event in events)
    for event in events:
        if event.type in ("content-start", "content-delta"):
            got.text += at(event, "delta", "message", "content", "text") or ""
        elif event.type == "message-end" and (tokens := at(event, "delta", "usage", "tokens")):
            got.usage = at(tokens, "input_tokens"), at(tokens, "output_tokens")
    return got


RUNNERS = [in_python("cohere for Python", "cohere", {"the iterator": iterator})]
