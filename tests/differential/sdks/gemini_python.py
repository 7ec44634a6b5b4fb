"""google-genai, which has an iterator and no helper that puts a stream together."""

import logging
import warnings

import httpx
from google import genai

from tests.differential.runners import Got, in_python
from tests.differential.transport import Replying

# It logs each time that `text` leaves out a part that is not text.
logging.getLogger("google_genai").setLevel(logging.ERROR)

replying = Replying(httpx)
options = {"base_url": replying.url, "httpx_client": replying.client()}
client = genai.Client(vertexai=False, api_key="x", http_options=options)


def iterator(body):
    replying.body = body
    # It warns of each value that its enums lack.
    with warnings.catch_warnings(action="ignore"):
        chunks = list(client.models.generate_content_stream(model="m", contents="hi"))
    calls = [call for chunk in chunks for call in chunk.function_calls or ()]
    got = Got(text="".join(chunk.text or "" for chunk in chunks))
    # Arguments that come in pieces are for the program to put together.
    if not any(call.will_continue for call in calls):
        got.calls = [(call.id, call.name, call.args) for call in calls]
    return got


RUNNERS = [in_python("google-genai for Python", "gemini", {"the iterator": iterator})]
