import json
import sys
from pathlib import Path

import openai
import pytest

import streamdoctor
from streamdoctor.dialects import openai_responses
from streamdoctor.model.answer import Answer, Part
from streamdoctor.runner.shrink.minimize import minimize
from tests import answers as a
from tests import builders as b

SAMPLES = Path(__file__).parents[2] / "samples"
WORDS = [*"The tide turns at six and ".replace(" ", "| ").split("|"), "The", " ferry", " leaves."]
PREFIX_APP = """
import json, os, urllib.request
text = ""
for line in urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b"{}"):
    if line.startswith(b"data: {"):
        piece = json.loads(line[6:])["choices"][0]["delta"].get("content", "")
        text += "" if text.startswith(piece) else piece
print(text)
"""


def test_minimize_leaves_only_what_is_needed():
    assert minimize(range(100), lambda kept: {17, 58} <= set(kept)) == [17, 58]


def test_corrupted_code_shrinks_to_a_valid_stream_with_nothing_of_the_request(cli, tmp_path):
    ran = cli(
        "shrink", SAMPLES / "second-import.jsonl", "--rule", "merge-corrupts", "-o", "small.sse"
    )
    report = streamdoctor.replay(tmp_path / "small.sse")
    assert ran.code == 0 and report.results[0].events <= 9 and len(report.results[0].code[0]) <= 4
    assert [finding.rule for finding in report.findings] == ["merge-corrupts"]
    assert "cores" not in (tmp_path / "small.sse").read_text()


@pytest.mark.parametrize("dialect", ["anthropic", "gemini", "ollama", "bedrock-converse"])
def test_other_dialects_shrink_too(cli, tmp_path, dialect):
    cli(
        "shrink",
        "-",
        "--rule",
        "merge-corrupts",
        "-o",
        "small",
        stdin=b.every_dialect(*WORDS)[dialect],
    )
    report = streamdoctor.replay(tmp_path / "small")
    assert (report.results[0].dialect, report.results[0].outcome) == (dialect, "completed")
    assert report.results[0].events <= 7 and [f.rule for f in report.findings] == ["merge-corrupts"]


def test_a_protocol_fault_is_kept_and_the_instructions_are_not(cli, tmp_path):
    events = b.responses_events(*WORDS, kind="text")
    events[5]["item_id"] = "other"
    events[0]["response"] |= {"tools": [{"name": "private_tool"}], "input": "private prompt"}
    cli("shrink", "-", "--rule", "item-id-unstable", "-o", "small.sse", stdin=b.named(*events))
    assert {f.rule for f in streamdoctor.replay(tmp_path / "small.sse").findings} == {
        "item-id-unstable"
    }
    assert streamdoctor.replay(tmp_path / "small.sse").results[0].events <= 5
    assert "private" not in (tmp_path / "small.sse").read_text()


def test_a_recording_comes_out_with_no_request_or_headers(cli, tmp_path):
    cli("shrink", SAMPLES / "langflow-error.jsonl", "--rule", "in-band-error", "-o", "small.jsonl")
    lines = list(map(json.loads, (tmp_path / "small.jsonl").read_text().splitlines()))
    assert [line["kind"] for line in lines] == ["recording", "response", "chunk", "end"]
    assert lines[1]["headers"] == {}


def test_it_shrinks_for_the_users_program(cli, save, tmp_path):
    command = ["--", sys.executable, save("app.py", PREFIX_APP)]
    cli(
        "shrink",
        "-",
        "--rule",
        "merge-corrupts",
        "-o",
        "small.sse",
        *command,
        stdin=b.chat("a", "b", "a", "c"),
    )
    assert len(streamdoctor.replay(tmp_path / "small.sse").results[0].text) == 2
    assert cli("replay", "small.sse", "--expect", "text", *command).code == 1


def test_a_rule_that_does_not_fire_is_explained_and_writes_nothing(cli, tmp_path):
    ran = cli(
        "shrink", "-", "--rule", "merge-corrupts", "-o", "small", stdin=b.chat("a", finish="length")
    )
    assert (ran.code, ran.err) == (
        2,
        "error: -: it does not give `merge-corrupts`; it gives output-incomplete\n",
    )
    assert not (tmp_path / "small").exists()


def test_ids_signatures_and_the_model_are_not_carried_over(cli, tmp_path):
    reasoning = Part("reasoning", "", signature="private").with_deltas(WORDS)
    answer = Answer((reasoning,), id="private", model="private")
    body = a.body_of(openai_responses.DIALECT, answer)
    cli("shrink", "-", "--rule", "merge-corrupts", "-o", "small.sse", stdin=body)
    assert streamdoctor.replay(tmp_path / "small.sse").results[0].reasoning
    assert "private" not in (tmp_path / "small.sse").read_text()


def test_code_in_the_arguments_of_a_call_is_written_afresh_as_code(cli, tmp_path):
    block = {"type": "server_tool_use", "id": "private", "name": "code_execution"}
    body = b.anthropic('{"code": "', "a = ", "{", "1: 2}", '"}', block=block)
    cli("shrink", "-", "--rule", "merge-corrupts", "-o", "small.sse", stdin=body)
    assert streamdoctor.replay(tmp_path / "small.sse").results[0].code == ("{",)
    assert "private" not in (tmp_path / "small.sse").read_text()


def test_the_official_sdks_helper_accepts_a_shrunk_stream(cli, tmp_path):
    cli("shrink", SAMPLES / "second-import.jsonl", "--rule", "merge-corrupts", "-o", "small.sse")
    with a.canned() as server, openai.OpenAI(base_url=server.url, api_key="x") as client:
        server.content_type = "text/event-stream"
        server.body = (tmp_path / "small.sse").read_bytes()
        with client.responses.stream(model="m", input="") as stream:
            numbers = [event.sequence_number for event in stream]
            (call,) = stream.get_final_response().output
    assert numbers == list(range(7))
    assert (call.code,) == streamdoctor.replay(tmp_path / "small.sse").results[0].code
