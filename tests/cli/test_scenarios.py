"""The scenarios of `check`, by the other ways in."""

import json
import re

import pytest

import streamdoctor
from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects.registry import DIALECTS
from streamdoctor.model.answer import Answer, Part
from streamdoctor.model.trace import Chunks, End, Trace, held
from tests import builders as b
from tests.agents import write_agent
from tests.net.parts import Client, listening, stop
from tests.programs import chat_body

pytestmark = pytest.mark.slow

CHAT = next(dialect for dialect in DIALECTS if dialect.name == "openai-chat")
TOOL = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}
LOSES_A_CALL = ('"tool_calls": calls}', '"tool_calls": calls[:1]}')
LOSES_THE_LAST_DELTA = (
    'text += delta.get("content") or ""',
    'text += "" if finish else delta.get("content") or ""',
)
RETRIES = ("for chunk in chunks(request):", "for chunk in chunks(request) or chunks(request):")


def calls_body():
    calls = [
        Part("call", "", f"call_{city}", "weather").with_deltas(['{"city":', f'"{city}"}}'])
        for city in ("Oslo", "Lima")
    ]
    return b"".join(CHAT.frames(CHAT.encode(CHAT.writer.fit(Answer(tuple(calls))))))


def ask(client, *messages, **more):
    body = {"model": "m", "stream": True, "messages": list(messages), **more}
    return client.ask(body=json.dumps(body).encode()).read()


def answer_in(body):
    return Reading(Trace(body=held(Chunks([body]), End()))).answer


def about_the_answer(ran):
    found = (each for each in ran.records("finding") if each["rule"] != "not-checked")
    return [(each["fault"], each["rule"]) for each in found]


def test_serve_keeps_conversations_apart_and_says_where_its_shape_does_not_apply():
    server = listening("serve", "--port", 0, "--scenario", "index-absent", "--tool", "*")
    with server as process, Client(process.url) as client:
        questions = [{"role": "user", "content": word} for word in ("one", "two")]
        firsts = [ask(client, question, tools=[TOOL]) for question in questions]
        for question, first in zip(questions, firsts, strict=True):
            calls = answer_in(first).calls
            assert len(calls) == 2 and b'"tool_calls":[{"index"' not in first
            results = [{"role": "tool", "tool_call_id": c.id, "content": "x"} for c in calls]
            made = [{"id": c.id, "function": {"name": c.name}} for c in calls]
            turn = {"role": "assistant", "tool_calls": made}
            last = answer_in(ask(client, question, turn, *results, tools=[TOOL]))
            assert last.joined("text") and not last.calls
        log = stop(process)
    assert log.count("as `index-absent`") == log.count("`index-absent` does not apply") == 2


@pytest.mark.parametrize("paths", [(), ("chat.sse",)])
def test_serve_limits_each_first_attempt_and_answers_its_retry(save, paths):
    files = [save(name, chat_body()) for name in paths]
    server = listening("serve", *files, "--port", 0, "--scenario", "rate-limit")
    with server as process, Client(process.url) as client:
        assert [ask(client) and client.status for _ in range(4)] == [429, 200, 429, 200]


def test_the_engines_get_the_recorded_answer_in_each_shape_that_applies(save):
    path = save("chat.sse", b.chat("One", " two", " three", " four"))
    report = streamdoctor.replay(path, engine="reference", scenarios="all")
    texts = {result.fault: result.text for result in report.results}
    assert texts["bom"] == texts["finish-on-content"] == "One two three four"
    assert "index-absent" not in texts and not report.findings
    with pytest.raises(streamdoctor.StreamdoctorError, match="`index-absent` does not apply: "):
        streamdoctor.replay(path, scenarios="index-absent")


def test_a_program_is_held_to_its_recorded_answer_in_a_shape(cli, save, tmp_path):
    save("calls/1.sse", calls_body())
    save("calls/2.sse", chat_body("Sunny", " in", " both", " cities", " today"))
    command = write_agent(tmp_path, LOSES_THE_LAST_DELTA, RETRIES)
    ran = cli(
        "replay",
        "calls",
        "--scenario",
        "finish-on-content,bom,rate-limit",
        "--json",
        "--",
        *command,
    )
    results = [(each["fault"], each["exit_code"]) for each in ran.records("result")]
    assert results == [("finish-on-content", 0), ("bom", 0), ("rate-limit", 0), ("rate-limit", 0)]
    wrong = [each for each in about_the_answer(ran) if each[1] != "retry-too-soon"]
    assert wrong == [("finish-on-content", "answer-corrupted")]


def test_diff_holds_a_program_to_its_baseline_in_a_shape(cli, save, tmp_path):
    save("chat.sse", chat_body())
    words = ["diff", "base.jsonl", "chat.sse", "--scenario", "finish-on-content"]
    assert cli(*words, "--update", "--", *write_agent(tmp_path)).code == 0
    assert cli(*words, "--", *write_agent(tmp_path, LOSES_THE_LAST_DELTA)).code == 1


def test_check_is_a_function_too(tmp_path):
    report = streamdoctor.check(write_agent(tmp_path, LOSES_A_CALL), scenarios="plain", seed=3)
    assert [result.fault for result in report.results] == ["plain"]
    assert "tool-call-corrupted" in {finding.rule for finding in report.findings}
    with pytest.raises(streamdoctor.StreamdoctorError, match="either a command or a target"):
        streamdoctor.check()


def test_a_saved_scenario_is_replayed_viewed_and_shrunk_in_a_later_turn(cli, tmp_path):
    command, name = write_agent(tmp_path, LOSES_THE_LAST_DELTA), "finish-on-content"
    checked = cli(
        "check", "--scenario", name, "--tool", "weather", "-o", "runs", "--json", "--", *command
    )
    assert about_the_answer(checked) == [(name, "answer-corrupted")]
    assert about_the_answer(cli("replay", "runs", "--json")) == about_the_answer(checked)
    assert cli("view", "runs", "-o", "page.html").code == 0
    saved = f"runs/{name}.run.jsonl"
    ran = cli("shrink", saved, "--rule", "answer-corrupted", "-o", "small.sse", "--", *command)
    assert ran.code == 0, ran.err
    small = answer_in((tmp_path / "small.sse").read_bytes())
    assert 0 < len(small.joined("text")) < 60 and not small.calls


def test_shrink_keeps_a_lost_call_of_a_plain_recording(cli, save, tmp_path):
    save("calls.sse", calls_body())
    command = write_agent(tmp_path, LOSES_A_CALL)
    ran = cli("shrink", "calls.sse", "--rule", "tool-call-corrupted", "-o", "s.sse", "--", *command)
    assert ran.code == 0, ran.err
    small = (tmp_path / "s.sse").read_bytes()
    assert len(answer_in(small).calls) == 2 and b"Oslo" not in small


def test_the_list_has_the_same_scenarios_as_text_and_as_json(cli):
    listed = cli("check", "--list", "--json").records("scenario")
    names = re.findall(r"^  (\S+)", cli("check", "--list").out, re.MULTILINE)
    assert {each["name"] for each in listed} == set(names)
    dialects = [(each["name"], each["dialects"]) for each in listed]
    assert ("cut", None) in dialects and ("index-absent", ["openai-chat"]) in dialects
    assert all(each["description"] and each["sent_by"] and each["url"] for each in listed)
