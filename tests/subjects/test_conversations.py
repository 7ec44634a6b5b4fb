"""What `serve` makes up for each request when it has no recording."""

import json

import pytest

from streamdoctor.net.matching import Miss
from streamdoctor.net.server import Incoming
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.subjects.conversations import Conversations
from streamdoctor.subjects.providers import MadeUpProvider


def question(text, *headers):
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": text}]}
    return Incoming("POST", "/v1/chat/completions", list(headers), json.dumps(body).encode())


def statuses(*requests):
    server = Conversations(Plan(name="rate-limit"))
    return [server.choose(request).script.response.status for request in requests]


def test_each_conversation_is_limited_once_and_its_retry_is_answered():
    one, other = question("One?"), question("Another?")
    assert statuses(one, other, one, other, one) == [429, 429, 200, 200, 429]


@pytest.mark.parametrize("count, status", [("0", 429), ("1", 200)])
def test_a_request_that_its_sdk_marks_as_a_retry_is_answered(count, status):
    assert statuses(question("One?", ("x-stainless-retry-count", count))) == [status]


@pytest.mark.parametrize("kind", [Conversations, MadeUpProvider])
def test_a_list_of_models_is_made_up_and_an_unknown_path_is_refused(kind):
    server = kind(Plan())
    script = server.choose(Incoming("GET", "/v1/models", [], b"")).script
    assert json.loads(b"".join(data for _, data in script.chunks))["data"][0]["id"]
    with pytest.raises(Miss, match=r"/v1/nothing is of an API that is not spoken"):
        server.choose(Incoming("POST", "/v1/nothing", [], b"{}"))
