"""Learning protocols of many shapes from one plain response, and reading others by them."""

import json

import pytest

from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.exchanges import Exchange
from streamdoctor.model.observation import Observation
from streamdoctor.model.services import ServiceOptions, ServiceResponse
from streamdoctor.rules.service.downstream import Downstream
from streamdoctor.rules.service.layout import learn_layout
from streamdoctor.rules.witness import comparing

DELTAS = ["Mimorokuq", " granite", " mea", "dow", " distant", " bafigotuq."]


def data(value):
    return f"data: {json.dumps(value)}\n\n"


def each(write):
    return lambda deltas: "".join(map(write, deltas))


def snapshots(deltas):
    return "".join(data({"so_far": "".join(deltas[: n + 1])}) for n in range(len(deltas)))


# How the text is written, what follows a whole answer, what follows a failure, and the channel.
PROTOCOLS = {
    "bare": (each("data: {}\n\n".format), "data: [DONE]\n\n", "data: [ERROR]\n\n", "data"),
    "strings": (each(data), "event: end\ndata:\n\n", "", "."),
    "typed": (
        each(lambda text: data({"type": "piece", "body": {"words": text}})),
        data({"type": "end", "status": "ok"}),
        data({"type": "end", "status": "bad"}),
        "piece.body.words",
    ),
    "no ending": (each(lambda text: data({"t": text})), "", data({"error": "x"}), ".t"),
    "snapshots": (snapshots, "data: [DONE]\n\n", "", ".so_far"),
    "prefixed": (each(lambda text: f"0:{json.dumps(text)}\n"), "", '3:"oops"\n', "0."),
    "html": (each("event: word\ndata: <b>{}</b>\n\n".format), "event: close\n\n", "", "word"),
}


def run(body, deltas, *more):
    answer = Answer((Part("text", "").with_deltas(deltas),))
    exchange = Exchange(call=1, answer=answer, is_broken=deltas != DELTAS)
    relayed = ServiceResponse(status=200, content_type="text/event-stream", body=body)
    return Observation([exchange, relayed, *more])


def learnt(body):
    return learn_layout([run(body, DELTAS)], ServiceOptions(address="/chat"))


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_protocol_is_learnt_from_one_response(name):
    write, done, error, channel = PROTOCOLS[name]
    layout, half = learnt(write(DELTAS) + done), DELTAS[:3]
    assert layout.text_at == channel
    assert Downstream(run(write(half) + done, half, layout)).passes_for_whole
    assert not Downstream(run(write(half) + error, half, layout)).passes_for_whole
    assert not comparing.compare_run(run(write(DELTAS) + done, DELTAS, layout)).mismatches
    assert comparing.compare_run(run(write(DELTAS[:-1]) + done, DELTAS, layout)).mismatches


def test_the_data_stream_is_a_services_dialect_only_if_it_has_its_finish():
    def dialect(body):
        relayed = ServiceResponse(
            status=200, content_type="text/plain", body=body, ask=ModelRequest()
        )
        facts = Observation([*run("", DELTAS).all(Exchange), relayed])
        return learn_layout([facts], ServiceOptions(address="/api/chat")).dialect

    text = PROTOCOLS["prefixed"][0](DELTAS)
    assert dialect(text) is None
    assert dialect(text + 'd:{"finishReason":"stop"}\n') == "vercel-data"


def test_token_counts_are_not_taken_for_the_ending():
    write = PROTOCOLS["typed"][0]
    layout = learnt(write(DELTAS) + data({"type": "usage", "tokens": 9}))
    assert Downstream(run(write(DELTAS[:3]), DELTAS[:3], layout)).passes_for_whole


def test_a_new_id_or_a_keep_alive_is_no_sign_of_failure():
    write = PROTOCOLS["typed"][0]
    layout = learnt(write(DELTAS) + data({"type": "end", "run": "0a1b2c3d-1111-4e5f"}))
    ending = "event: ping\n\n" + data({"type": "end", "run": "0a1b2c3d-face-4e5f"})
    assert Downstream(run(write(DELTAS[:3]) + ending, DELTAS[:3], layout)).passes_for_whole
