import gzip
import itertools
import json
import time
from dataclasses import replace

import anthropic
import openai
import pytest

from streamdoctor.model.settings import Bounds
from streamdoctor.model.trace import End, Request, Response, Script, Trace, held
from streamdoctor.net.standin import StandIn
from tests.net.parts import CHAT, Client, chat_events, eventually


def script(*chunks, asked=None, path=CHAT, status=200, streamed=True, **fields):
    """A recording if `asked` is given, and else a raw chat body."""
    request = asked and Request("POST", f"https://provider.invalid{path}", {}, json.dumps(asked))
    response = Response(status, {"content-type": "text/event-stream", "retry-after-ms": "1"})
    trace = Trace(
        body=held(End()),
        request=request,
        response=response,
        dialect="openai-chat",
        streamed=streamed,
    )
    return Script(trace=trace, response=response, chunks=[(None, c) for c in chunks], **fields)


def turn(number):
    return {"turn": number, "stream": True}


def ask(server, body, path=CHAT, **headers):
    with Client(server.url) as client:
        return client.ask(path, json.dumps(body).encode(), **headers).read()


def test_the_status_headers_and_chunks_are_the_recorded_ones():
    headers = {"X-Kept": "yes", "content-length": "1", "content-encoding": "gzip", "bad name": "x"}
    recorded = replace(script(b"a", b"", b"bc"), response=Response(201, headers))
    with StandIn([recorded]) as server, Client(server.url) as client:
        assert list(client.ask().chunks()) == [b"a", b"bc"]
    assert (client.status, client.headers) == (
        201,
        {"x-kept": "yes", "transfer-encoding": "chunked"},
    )
    [call] = server.calls
    assert (call.script, call.bytes_sent, call.client_left) == (recorded, 3, False)


def test_calls_can_be_marked_with_their_number():
    with StandIn([script(b"a")], mark_calls=True) as server, Client(server.url) as client:
        for number, path in enumerate([CHAT, "/v1/models"], 1):
            client.ask(path).read()
            assert client.headers["x-streamdoctor-call"] == str(number)


def test_the_recorded_pace_is_kept_only_when_asked_for():
    slow = replace(script(), chunks=[(0.0, b"a"), (3600.0, b"b")])
    with StandIn([slow]) as server:
        assert ask(server, {}) == b"ab"
    with StandIn([slow], speed=36_000) as server:
        began = time.monotonic()
        assert ask(server, {}) == b"ab"
        assert time.monotonic() - began >= 0.09


def test_one_stream_answers_every_request_to_its_api_under_any_prefix():
    with StandIn([script(b"a", asked=turn(1))]) as server:
        for path in (CHAT, CHAT, "/openai/deployments/d/chat/completions?api-version=1"):
            assert ask(server, {"other": 1}, path) == b"a"
        assert b"no recording is of /v1/completions" in ask(server, turn(1), "/v1/completions")


def test_a_dialect_with_no_path_of_its_own_answers_any():
    stream = script(b"a")
    with StandIn([replace(stream, trace=replace(stream.trace, dialect="ag-ui"))]) as server:
        assert ask(server, {}, "/agent") == ask(server, {}, "/api/chat") == b"a"


def test_requests_match_in_any_key_order_and_then_by_order():
    with StandIn([script(b"%d" % n, asked=turn(n)) for n in (1, 2, 3)]) as server:
        bodies = [{"stream": True, "turn": 2}, turn(8), turn(9), turn(1)]
        assert [ask(server, body) for body in bodies] == [b"2", b"1", b"3", b"1"]
        assert b"all 3 recordings" in ask(server, turn(10))
    assert server.calls[-1].script is None and "all 3 recordings" in server.calls[-1].miss


def test_equal_requests_get_their_recordings_in_turn():
    with StandIn([script(text, asked=turn(1)) for text in (b"a", b"b")]) as server:
        assert [ask(server, turn(1)) for _ in range(3)] == [b"a", b"b", b"a"]


def test_equal_bodies_are_told_apart_by_the_model_in_their_path():
    paths = [f"/v1/models/{model}:streamGenerateContent" for model in "ab"]
    with StandIn([script(path.encode(), asked=turn(1), path=path) for path in paths]) as server:
        assert ask(server, turn(1), paths[1]) == paths[1].encode()


def test_unstreamed_replies_keep_an_order_of_their_own():
    reply = script(b"{}", asked={"title": 1}, streamed=False)
    with StandIn([reply, script(b"stream", asked=turn(1))]) as server:
        assert [ask(server, body) for body in (turn(7), {"title": 2})] == [b"stream", b"{}"]
    with StandIn([reply]) as server:
        assert b"asks for a stream" in ask(server, turn(1))


def test_a_marked_retry_does_not_shift_the_order():
    with StandIn([script(b"a"), script(b"b")]) as server:
        answers = [ask(server, turn(1), x_stainless_retry_count=count) for count in "010"]
    assert answers == [b"a", b"a", b"b"]


def test_the_same_request_after_a_failure_does_not_shift_the_order():
    with StandIn([script(b"a", status=500), script(b"b")]) as server:
        assert [ask(server, turn(n)) for n in (1, 1, 2)] == [b"a", b"a", b"b"]


def test_a_recorded_retry_is_replayed_to_an_sdk_whose_requests_have_changed():
    scripts = [
        script(b"{}", asked=turn(1), status=429),
        script(*chat_events("one"), asked=turn(1)),
        script(*chat_events("two"), asked=turn(2)),
    ]
    with StandIn(scripts) as server, openai.OpenAI(base_url=server.url, api_key="x") as client:
        for text in ("one", "two"):
            stream = client.chat.completions.create(model=text, messages=[], stream=True)
            assert [chunk.choices[0].delta.content for chunk in stream] == [None, text, None]
    assert [call.script for call in server.calls] == scripts


def test_each_sdk_shows_a_miss_and_does_not_retry_it():
    with StandIn([script(b"a")]) as server:
        with pytest.raises(openai.NotFoundError, match="no recording is of /responses"):
            openai.OpenAI(base_url=server.url, api_key="x").responses.create(model="m", input="")
        with pytest.raises(anthropic.NotFoundError) as raised:
            client = anthropic.Anthropic(base_url=server.url, api_key="x")
            client.messages.create(model="m", max_tokens=1, messages=[])
    assert CHAT in raised.value.body["error"]["message"]
    assert len(server.calls) == 2


def test_a_cut_has_no_last_chunk_marker():
    with StandIn([script(b"a", then="cut")]) as server, Client(server.url) as client:
        assert client.ask().until_cut() == [b"a"]


def test_a_stall_is_cut_at_its_bound():
    bounds = Bounds(stall_seconds=0.05)
    with StandIn([script(b"a", then="stall")], bounds) as server, Client(server.url) as client:
        assert client.ask().until_cut() == [b"a"]
    assert (server.calls[0].reached_bound, server.calls[0].client_left) == (True, False)


def test_a_client_that_leaves_a_stall_is_noticed():
    ended = []
    with StandIn([script(then="stall")], Bounds(stall_seconds=600), on_call=ended.append) as server:
        with Client(server.url) as client:
            client.ask()
        [call] = eventually(lambda: ended)
    assert (call.reached_bound, call.client_left) == (False, True)


RUNAWAY = script(b"a", then="runaway", endless=lambda: itertools.repeat(b" " * 10_000))


def test_a_runaway_is_cut_at_its_bound():
    with StandIn([RUNAWAY], Bounds(runaway_bytes=50_000)) as server, Client(server.url) as client:
        assert len(b"".join(client.ask().until_cut())) == 50_001
    assert server.calls[0].reached_bound


def test_a_client_that_holds_a_runaway_unread_never_reaches_the_bound():
    with StandIn([RUNAWAY]) as server, Client(server.url) as idle, Client(server.url) as reader:
        idle.ask()
        reader.ask().until_cut()
    assert [call.reached_bound for call in server.calls] == [False, True]


@pytest.mark.parametrize(
    ("content_type", "reply"), [("application/json", b"{}"), ("application/x-protobuf", b"")]
)
def test_otlp_is_inflated_and_answered_in_kind(content_type, reply):
    with StandIn([script(b"a")]) as server, Client(server.url) as client:
        headers = {"content_type": content_type, "content_encoding": "gzip"}
        assert client.ask("/v1/traces", gzip.compress(b"spans"), **headers).read() == reply
        assert (client.status, client.headers["content-type"]) == (200, content_type)
        assert client.ask("/v1/traces", b"not gzip", **headers).status == 400
    assert (server.otlp, server.calls) == ([(content_type, b"spans")], [])
