import json

import pytest

from streamdoctor.net.standin import StandIn
from tests.net.parts import CHAT, KEY, Client
from tests.net.test_standin import script

GEMINI = "/v1beta/models/{}:streamGenerateContent"


def call(recorded, sent, path=CHAT, match="strict", **headers):
    with StandIn([recorded], match=match) as server, Client(server.url) as client:
        client.ask(path, json.dumps(sent).encode(), **headers).read()
    [made] = server.calls
    return client.status, made.changed and made.changed.changes


@pytest.mark.parametrize(("match", "status"), [("loose", 200), ("strict", 404)])
def test_a_changed_request_is_told_with_its_difference(match, status):
    found = call(script(b"x", asked={"a": [1], "b": 2}), {"b": 2, "a": [1, "new"]}, match=match)
    assert found == (status, ('a[1]: nothing is now "new"',))


def test_a_masked_credential_is_no_change_but_the_text_around_it_can_be():
    recorded = script(b"x", asked={"note": "use REDACTED here"})
    assert call(recorded, {"note": f"use {KEY} here"}) == (200, None)
    status, changes = call(recorded, {"note": f"use {KEY} there"}, authorization=f"Bearer {KEY}")
    assert status == 404 and KEY not in changes[0]


def test_a_recording_with_no_request_answers_a_strict_match():
    assert call(script(b"x"), {"a": 1}) == (200, None)


def test_a_model_in_the_path_is_compared():
    recorded = script(b"x", asked={"a": 1}, path=GEMINI.format("small"))
    assert call(recorded, {"a": 1}, "/proxy" + GEMINI.format("small")) == (200, None)
    assert call(recorded, {"a": 1}, GEMINI.format("large"))[0] == 404


def test_a_request_may_change_after_a_fault_broke_an_answer():
    with StandIn([script(b"x", asked={"a": 1}, is_edited=True)], match="strict") as server:
        for body in b'{"a":1}', b'{"a":2}':
            with Client(server.url) as client:
                assert client.ask(body=body).read() == b"x"
    assert [each.changed for each in server.calls] == [None, None]


@pytest.mark.parametrize("path", ["/v1/metrics", "/v1/logs"])
def test_an_export_of_metrics_or_logs_is_no_call(path):
    with StandIn([script(b"x")]) as server, Client(server.url) as client:
        assert client.ask(path).status == 200
    assert (server.calls, server.otlp) == ([], [])
