"""AG-UI, and the UI message stream of Vercel's AI SDK."""

import pytest

from streamdoctor.model.records import Usage
from tests import builders as b


def run(*events, **finished):
    return [{"type": "RUN_STARTED"}, *events, {"type": "RUN_FINISHED", **finished}]


def chunk(delta, **fields):
    return {"type": "TEXT_MESSAGE_CHUNK", "delta": delta, **fields}


def ui(*events):
    return b.sse({"type": "start"}, *events, {"type": "finish"}, b.DONE)


def test_ag_ui_usage_adds_up_over_models_and_runs():
    usage = [{"inputTokens": 100, "outputTokens": 50}, {"inputTokens": 1}]
    assert b.result(b.sse(*run(usage=usage))).usage == Usage(101, 50)
    assert b.result(b.sse(*run(usage=usage), *run(usage=usage))).usage == Usage(202, 100)


def test_an_ag_ui_run_that_fails_keeps_its_usage():
    error = {"type": "RUN_ERROR", "message": "Boom", "usage": [{"inputTokens": 7}]}
    assert b.result(b.sse(error)).usage == Usage(7, None)


@pytest.mark.parametrize("role", ["user", "system", "developer"])
def test_only_the_assistants_messages_are_the_ag_ui_answer(role):
    other = chunk("Wh", messageId="u", role=role), chunk("en?")
    body = b.sse(*run(*other, chunk("Six", messageId="m")))
    assert (b.result(body).text, b.rules(body)) == ("Six", set())


def test_an_encrypted_value_signs_ag_ui_reasoning():
    thought = {"type": "REASONING_MESSAGE_CHUNK", "messageId": "r", "delta": "Hm"}
    seal = {"type": "REASONING_ENCRYPTED_VALUE", "entityId": "r", "encryptedValue": "sealed"}
    assert b.result(b.sse(*run(thought, seal))).signatures == ("sealed",)


def test_a_vercel_call_that_is_stated_twice_is_one_call():
    call = {"type": "tool-input-available", "toolCallId": "c", "toolName": "f", "input": {}}
    assert len(b.result(ui(call, call)).tool_calls) == 1
    assert len(b.result(ui(call, {"type": "start-step"}, call)).tool_calls) == 2


def test_a_vercel_call_may_say_late_that_the_provider_runs_it():
    start = {"type": "tool-input-start", "toolCallId": "c", "toolName": "search"}
    whole = start | {"type": "tool-input-available", "input": {}, "providerExecuted": True}
    assert b.result(ui(start, whole)).tool_calls == ()


def test_a_vercel_delta_under_another_key_is_reported():
    steps = {"type": "text-start"}, {"type": "text-delta", "text": "Hi"}, {"type": "text-end"}
    assert "field-wrong-type" in b.rules(ui(*steps))


def test_start_and_finish_alone_do_not_make_a_protocol_vercels():
    result = b.result(ui({"type": "token", "content": "Hi"}))
    assert (result.dialect, result.outcome) == (None, "unknown")
    assert b.result(ui({"type": "token"}, {"type": "start-step"})).dialect == "vercel-ui"


def test_a_snapshot_of_ag_ui_messages_is_the_answer_only_if_none_was_streamed():
    def text(role, *events):
        messages = [{"id": "m", "role": role, "content": "Six"}]
        return b.result(
            b.sse(*run(*events, {"type": "MESSAGES_SNAPSHOT", "messages": messages}))
        ).text

    assert text("assistant") == text("assistant", chunk("Six", messageId="other")) == "Six"
    assert text("user") == ""
