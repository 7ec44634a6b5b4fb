"""The answer that comes out of a gateway is compared with the one that went in."""

from dataclasses import replace

import pytest

from streamdoctor.dialects.registry import BY_NAME
from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.ask import ModelRequest, Tool
from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.observation import Observation
from streamdoctor.model.services import ServiceOptions, ServiceResponse
from streamdoctor.rules.service.layout import learn_layout
from streamdoctor.rules.witness import comparing

THOUGHT = Part("reasoning", "The user wants a forecast for today.", signature="c2lnbmVk")
TEXT = Part("text", "Let me look up the weather in that city.")
CALL = Part("call", '{"city":"Oslo"}', "toolu_1", "sky")
SEARCH = Part("server-call", '{"query":"Oslo"}', "srvtoolu_1", "web_search")


def run(sent, passed_on):
    dialect = BY_NAME["anthropic"]
    body = b"".join(dialect.frames(dialect.encode(dialect.writer.fit(Answer(passed_on)))))
    ask = ModelRequest(tools=(Tool("sky", {}),))
    relayed = ServiceResponse(
        status=200, content_type="text/event-stream", body=body.decode(), ask=ask
    )
    return [Exchange(call=1, answer=Answer(sent, finish="stop")), relayed]


@pytest.mark.parametrize(
    "sent, change, message",
    [
        (THOUGHT, {}, None),
        (THOUGHT, {"value": THOUGHT.value[:-7]}, "changes the reasoning"),
        (THOUGHT, {"signature": "b3RoZXI="}, "changes the reasoning's signature"),
        (TEXT, {}, None),
        (TEXT, {"value": TEXT.value * 2}, "doubles the text"),
        (TEXT, {"value": f"{TEXT.value}None"}, "adds to the text"),
        (CALL, {"id": "toolu_own"}, None),
        (CALL, {"value": "{}"}, "changes a call's arguments"),
        (SEARCH, {}, None),
        (SEARCH, {"kind": "call"}, "turns a call that the provider ran into one for the client"),
    ],
)
def test_a_gateway_passes_each_part_on(sent, change, message):
    plain = Observation(run((TEXT,), (TEXT,)))
    layout = learn_layout([plain], ServiceOptions(address="/v1/messages"))
    facts = Observation([*run((sent,), (replace(sent, **change),)), layout])
    found = [f"{each.place} {each.how}" for each in comparing.compare_run(facts).mismatches]
    assert found == ([f"the service {message}"] if message else [])
