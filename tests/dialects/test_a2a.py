from dataclasses import dataclass

import pytest

from streamdoctor.scenarios.faults import expand
from tests import builders as b


@dataclass
class Version:
    """Writes events as one version and binding does."""

    has_kinds: bool
    has_envelope: bool
    message_parts: str = "parts"

    def constant(self, prefix, word):
        return word if self.has_kinds else prefix + word.upper().replace("-", "_")

    def event(self, kind, member, fields):
        event = {"kind": kind, **fields} if self.has_kinds else {member: fields}
        return {"jsonrpc": "2.0", "id": 1, "result": event} if self.has_envelope else event

    def said(self, text, role="agent"):
        role = self.constant("ROLE_", role)
        return {"messageId": text, "role": role, self.message_parts: [{"text": text}]}

    def state(self, state, text):
        said = {"message": self.said(text)} if text else {}
        return {"state": self.constant("TASK_STATE_", state), **said}

    def message(self, text, role="agent"):
        return self.event("message", "message", self.said(text, role))

    def task(self, state="submitted", text="", **fields):
        fields = {"history": [self.said("When?", "user")], **fields}
        return self.event("task", "task", {"id": "t", "status": self.state(state, text), **fields})

    def status(self, state, text=""):
        fields = {"taskId": "t", "status": self.state(state, text)}
        return self.event("status-update", "statusUpdate", fields)

    def chunk(self, text, id="a", append=False):
        fields = {"taskId": "t", "artifact": artifact(text, id), "append": append}
        return self.event("artifact-update", "artifactUpdate", fields)


VERSIONS = {
    "0.3": Version(has_kinds=True, has_envelope=True),
    "0.3-rest": Version(has_kinds=False, has_envelope=False, message_parts="content"),
    "1.0": Version(has_kinds=False, has_envelope=True),
    "1.0-rest": Version(has_kinds=False, has_envelope=False),
}


@pytest.fixture(params=VERSIONS)
def v(request):
    return VERSIONS[request.param]


def artifact(text, id="a"):
    return {"artifactId": id, "parts": [{"text": text}, {"data": {"port": "Oban"}}]}


def read(*events):
    body = b.sse(*events)
    result = b.result(body)
    assert result.dialect == "a2a"
    return result.text, result.outcome, b.rules(body)


def test_artifacts_are_the_answer_and_progress_is_not(v):
    chunks = v.chunk("At "), v.chunk("six.", append=True)
    events = v.task(), v.status("working", "Looking"), *chunks, v.status("completed", "Done")
    assert read(*events) == ("At six.", "completed", set())


def test_an_artifact_sent_again_is_replaced_in_its_place(v):
    chunks = v.chunk("draft"), v.chunk(" two", "b"), v.chunk("one")
    assert read(v.task(), *chunks, v.status("completed")) == ("one two", "completed", set())


def test_the_whole_task_at_the_end_doubles_nothing(v):
    last = v.task("completed", artifacts=[artifact("Six")])
    assert read(v.chunk("Six"), v.status("completed"), last) == ("Six", "completed", set())


def test_an_append_to_no_artifact_is_kept_and_reported(v):
    events = v.task(), v.chunk("Six", append=True), v.status("completed")
    assert read(*events) == ("Six", "completed", {"delta-before-start"})


@pytest.mark.parametrize("last", ["", "At six."])
def test_with_no_artifact_the_status_messages_are_the_answer(v, last):
    working = v.status("working", "At "), v.status("working", "six.")
    assert read(v.task(), *working, v.status("completed", last))[0] == "At six."


def test_a_history_gives_the_agents_last_message_and_never_the_users(v):
    assert read(v.task("completed"))[0] == ""
    assert read(v.task("completed", history=[v.said("When?", "user"), v.said("Six")]))[0] == "Six"


def test_a_message_of_the_agent_is_a_whole_stream(v):
    assert read(v.message("When?", "user"), v.message("Six")) == ("Six", "completed", set())
    assert read(v.message("When?", "user"))[1] == "truncated"


def test_each_state_has_its_outcome(v):
    outcomes = {
        **dict.fromkeys(("completed", "input-required", "auth-required"), "completed"),
        **dict.fromkeys(("canceled", "cancelled"), "incomplete"),
        **dict.fromkeys(("failed", "rejected"), "failed"),
        **dict.fromkeys(("submitted", "working", "unknown"), "truncated"),
    }
    assert {state: read(v.task(), v.status(state))[1] for state in outcomes} == outcomes
    assert read(v.task(), v.status("input-required", "Where?")) == ("Where?", "completed", set())


def test_a_task_that_goes_on_after_waiting_must_end_again(v):
    events = v.task("input-required", "Where?"), v.status("working"), v.chunk("Six")
    assert read(*events)[:2] == ("Six", "truncated")
    assert read(*events, v.status("completed")) == ("Six", "completed", set())


def test_the_message_of_a_failure_is_the_error_and_no_text(v):
    body = b.sse(v.task(), v.status("failed", "No such port"))
    assert b.result(body).text == ""
    assert [finding.evidence for finding in b.findings(body)] == [("No such port",)]


def test_a_json_rpc_error_fails_the_stream(v):
    error = {"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": "Boom"}}
    assert read(v.task(), error)[1:] == read(error)[1:] == ("failed", {"in-band-error"})


def test_splitting_deltas_changes_nothing(v):
    body = b.sse(v.chunk("tit for "), v.chunk("tat", append=True), v.status("completed"))
    assert b.result(body, faults=tuple(expand(["split-deltas"]))).text == "tit for tat"


def test_other_json_rpc_is_not_a2a():
    reply = {"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": "x"}]}}
    assert b.result(b.sse(reply)).dialect is None


def test_a_kind_that_is_left_out_is_found_from_the_fields():
    v = VERSIONS["0.3"]
    events = v.task(contextId="c"), v.chunk("Six"), v.status("completed")
    for event in events:
        del event["result"]["kind"]
    assert read(*events) == ("Six", "completed", set())
