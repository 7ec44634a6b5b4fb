"""Every fault, on real sockets, as the official SDKs see it."""

import json
from itertools import islice

import anthropic
import openai
import pytest

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.settings import Bounds
from streamdoctor.net.standin import StandIn
from streamdoctor.runner.serving import scripts_for
from streamdoctor.runner.streams import to_serve
from tests.net.parts import chat_events, eventually

PIECES = ["import", " os\n", "import", " sys", " # é✓", "\n"]
TEXT = "".join(PIECES)


def named(*events):
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]


def responses_events(*pieces):
    part = {"type": "output_text", "text": "".join(pieces), "annotations": []}
    item = {"type": "message", "id": "i", "role": "assistant", "content": [part]}
    response = {"id": "r", "object": "response", "model": "m", "output": []}
    at = {"item_id": "i", "output_index": 0, "content_index": 0}
    events = [
        ("created", {"response": response | {"status": "in_progress"}}),
        ("output_item.added", {"output_index": 0, "item": item | {"content": []}}),
        ("content_part.added", at | {"part": part | {"text": ""}}),
        *(("output_text.delta", at | {"delta": piece, "logprobs": []}) for piece in pieces),
        ("output_text.done", at | {"text": part["text"], "logprobs": []}),
        ("content_part.done", at | {"part": part}),
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": response | {"status": "completed", "output": [item]}}),
    ]
    numbered = enumerate(events)
    return named(*({"type": f"response.{t}", "sequence_number": n} | e for n, (t, e) in numbered))


def messages_events(*pieces):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "i", "type": "message", "role": "assistant", "model": "m", "content": []}
    delta = {"type": "content_block_delta", "index": 0}
    return named(
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(delta | {"delta": {"type": "text_delta", "text": piece}} for piece in pieces),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    )


def read_chat(**options):
    with (
        openai.OpenAI(**options) as client,
        client.chat.completions.stream(model="m", messages=[]) as stream,
    ):
        yield from (event.delta for event in stream if event.type == "content.delta")


def read_responses(**options):
    with openai.OpenAI(**options) as client, client.responses.stream(model="m", input="") as stream:
        yield from (event.delta for event in stream if event.type == "response.output_text.delta")


def read_messages(**options):
    with (
        anthropic.Anthropic(**options) as client,
        client.messages.stream(model="m", max_tokens=9, messages=[]) as stream,
    ):
        yield from stream.text_stream


APIS = {
    "chat": (chat_events, read_chat, openai),
    "responses": (responses_events, read_responses, openai),
    "messages": (messages_events, read_messages, anthropic),
}


def load_scripts(path, fault):
    return scripts_for(list(to_serve([str(path)])), fault)


class Trial:
    def __init__(self, api, folder):
        events, self._read, self.sdk = APIS[api]
        self._path = folder / "stream.sse"
        self._path.write_bytes(b"".join(events(*PIECES)))
        self.deltas, self.calls = [], []

    def run(self, fault, *, at_most=None, timeout=60, **bounds):
        scripts = load_scripts(self._path, fault)
        with StandIn(scripts, Bounds(**bounds), on_call=self.calls.append) as server:
            stream = self._read(base_url=server.url, api_key="x", timeout=timeout, max_retries=1)
            try:
                for delta in islice(stream, at_most):
                    self.deltas.append(delta)
            finally:
                stream.close()
                eventually(lambda: len(self.calls) == len(server.calls))
        return "".join(self.deltas)

    @property
    def stopped_midway(self):
        text = "".join(self.deltas).rstrip()
        return text and TEXT.startswith(text) and text != TEXT.rstrip()


@pytest.fixture(params=APIS)
def trial(request, tmp_path):
    return Trial(request.param, tmp_path)


@pytest.mark.parametrize("fault", [None, "rechunk", "reframe", "split-deltas"])
def test_a_legal_variation_gives_the_same_text(trial, fault):
    assert trial.run(fault) == TEXT


def test_a_cut_raises_midway(trial):
    with pytest.raises(trial.sdk.APIConnectionError):
        trial.run("cut")
    assert trial.stopped_midway


def test_an_early_end_passes_in_silence(trial):
    trial.run("eof")
    assert trial.stopped_midway


def test_an_error_event_raises_with_its_message(trial):
    with pytest.raises(trial.sdk.APIError, match="injected by streamdoctor"):
        trial.run("error")
    assert trial.stopped_midway


def test_a_malformed_event_raises(trial):
    with pytest.raises(ValueError):
        trial.run("malformed")
    assert trial.stopped_midway


def test_an_http_error_meets_the_retry_too(trial):
    with pytest.raises(trial.sdk.InternalServerError):
        trial.run("http-error")
    assert len(trial.calls) == 2


def test_a_stall_trips_a_read_timeout(trial):
    with pytest.raises(trial.sdk.APITimeoutError):
        trial.run("stall", timeout=0.3, stall_seconds=600)
    assert trial.calls[-1].client_left and not trial.calls[-1].reached_bound


def test_a_runaway_is_whitespace_that_the_sdk_accepts_up_to_the_bound(trial):
    with pytest.raises(trial.sdk.APIConnectionError):
        trial.run("runaway", runaway_bytes=20_000)
    assert trial.stopped_midway and len(trial.deltas) > 50
    assert trial.calls[0].reached_bound


def test_a_client_that_closes_a_runaway_is_short_of_the_bound(trial):
    trial.run("runaway", at_most=20)
    assert trial.calls[0].client_left and not trial.calls[0].reached_bound


def test_a_fault_spares_the_streams_that_it_cannot_strike(tmp_path, capsys):
    (tmp_path / "long.sse").write_bytes(b"".join(chat_events(*PIECES)))
    (tmp_path / "short.sse").write_bytes(b"".join(chat_events("a")))
    assert [script.then for script in load_scripts(tmp_path, "cut@6")] == ["cut", "end"]
    assert "short.sse" in capsys.readouterr().err
    with pytest.raises(StreamdoctorError, match="does not apply"):
        load_scripts(tmp_path, "cut@99")


@pytest.mark.parametrize(("fault", "message"), [("all", "one --fault"), ("close", "consumer")])
def test_what_cannot_be_served_is_refused(tmp_path, fault, message):
    with pytest.raises(StreamdoctorError, match=message):
        load_scripts(tmp_path, fault)
