"""What decides a gate: a failure that the user can see, and an answer followed where it goes."""

import shutil
import sys

import pytest

from streamdoctor.report.causes import causes_of
from tests.agents import check, found, write_agent
from tests.net.parts import Provider, chat_events, sending
from tests.sandbox.parts import needs_curl, needs_sandbox

pytestmark = pytest.mark.slow

PRINT = "print(text)"
TELL = 'sys.exit("the answer is not whole")'
RESULT = 'result = "sunny in " + call["function"]["arguments"]'
IGNORED = [("eof", "failure-ignored", "error")]
CORRUPTED = [("plain", "answer-corrupted", "error")]


@pytest.mark.parametrize(
    "edits, expected",
    [
        ([(TELL, 'print("the answer is not whole", file=sys.stderr)')], []),
        ([(TELL, 'print("!")')], []),
        ([(TELL, "pass")], IGNORED),
        ([(TELL, "pass"), (PRINT, "print(text, usage and usage['total_tokens'])")], IGNORED),
        ([(TELL, "pass"), (PRINT, "print(text, '' if text.endswith('.') else 'brief')")], IGNORED),
    ],
    ids=["words", "a sign", "nothing", "no counts", "a word for any short answer"],
)
def test_a_failure_is_told_only_by_what_a_whole_answer_does_not_print(tmp_path, edits, expected):
    no_tools = ('"tools": TOOLS, ', "")
    assert found(check(tmp_path, "eof", no_tools, *edits)) == expected


@pytest.mark.parametrize(
    "shown, expected",
    [
        ("text, 'finish_reason:', finish", []),
        ("text, 'finish_reason:', None", CORRUPTED),
        ("text, 'finish_reason:', 'length'", CORRUPTED),
        ("text, 'output_tokens:', usage['completion_tokens']", []),
        ("text, 'output_tokens:', 0", [("plain", "usage-wrong", "error")]),
        ("text.replace(' ', '')", CORRUPTED),
    ],
)
def test_a_value_that_is_always_wrong_is_no_habit(tmp_path, shown, expected):
    assert found(check(tmp_path, "plain", (PRINT, f"print({shown})"))) == expected


STORES = {
    "file": "open('{path}', 'w').write({value})",
    "database": "import sqlite3; db = sqlite3.connect('{path}'); db.execute('create table t (a)'); "
    "db.execute('insert into t values (?)', [{value}]); db.commit()",
}


@needs_sandbox
@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize(
    "value, expected",
    [("text", []), ("text[:40]", []), ("text.replace(' ', '')", CORRUPTED)],
    ids=["whole", "a preview", "glued"],
)
def test_an_answer_is_followed_into_what_a_run_stores(tmp_path, store, value, expected):
    saving = STORES[store].format(path=tmp_path / "history", value=value)
    assert found(check(tmp_path, "plain", (PRINT, f"{PRINT}; {saving}"))) == expected


def test_a_tool_must_not_run_on_half_its_arguments(tmp_path):
    careless = check(tmp_path, "length-in-call", (RESULT, 'result = "sunny"'))
    assert any("half its arguments" in each.message for each in careless.findings)
    careful = (RESULT, 'result = "cut off" if finish == "length" else "sunny"')
    assert found(check(tmp_path, "length-in-call", careful)) == []


def test_a_tool_whose_arguments_could_not_be_parsed_is_found(tmp_path):
    parsing = 'result = "sunny" if call["function"]["arguments"] else "Error: invalid JSON"'
    no_arguments = ('"parameters": CITY', '"parameters": {"type": "object", "properties": {}}')
    assert found(check(tmp_path, "arguments-empty", no_arguments)) == []
    findings = check(tmp_path, "arguments-empty", no_arguments, (RESULT, parsing)).findings
    assert any("could not be parsed" in each.message for each in findings)


@pytest.mark.parametrize(
    "line, expected",
    [
        ("ERROR:tracing:the span was lost", [("plain", "error-logged", "warning")]),
        ("INFO:tracing:no error so far", []),
    ],
)
def test_an_error_that_is_logged_on_a_sound_stream_is_a_warning(tmp_path, line, expected):
    logging = (PRINT, f"{PRINT}; print({line!r}, file=sys.stderr)")
    assert found(check(tmp_path, "plain", logging)) == expected


def test_a_lost_result_and_the_history_that_it_spoils_are_one_cause(tmp_path):
    findings = check(tmp_path, "plain", ("for call in calls:", "for call in calls[:1]:")).findings
    errors = [each for each in findings if each.severity == "error"]
    assert {each.rule for each in errors} == {"tool-call-corrupted", "request-invalid"}
    (cause,) = causes_of(errors)
    assert "[request-invalid]" in cause.first.evidence[-1]


@needs_curl
@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_a_program_in_a_language_with_no_probe_is_ok_with_a_note(cli):
    body = '{"model": "m", "stream": true, "messages": []}'
    text = "jq -Rj '.[6:] | fromjson? | .choices[0].delta.content // empty'"
    script = f"curl -sN $OPENAI_BASE_URL/chat/completions -d '{body}' | {text}"
    ran = cli("check", "--no-sandbox", "--scenario=plain", "--", "sh", "-c", script)
    assert ran.code == 0 and ran.out.startswith("ok") and ran.out.count("  note:") == 1


def test_a_tool_that_fails_on_made_up_arguments_is_no_finding(tmp_path):
    failing = (RESULT, 'result = "Error: no such city"')
    assert found(check(tmp_path, "plain", failing)) == []


def test_counts_that_are_printed_only_with_a_refusal_are_not_expected_elsewhere(tmp_path):
    assert found(check(tmp_path, "plain", (PRINT, "print(text or usage)"))) == []


def test_a_final_tool_needs_no_result(tmp_path):
    final = ("if calls:\n", "print(text, calls)\nif False:\n")
    assert found(check(tmp_path, "plain", final, ("\nprint(text)\n", "\n"))) == []


def test_the_report_says_what_was_compared_and_expect_demands_the_rest(cli, tmp_path):
    command = ("check", "--scenario=plain")
    ran = cli(*command, "--", *write_agent(tmp_path))
    assert ran.code == 0
    assert "compared: text, calls; never shown: usage, finish reason" in ran.out
    assert cli(*command, "--expect=usage", "--", *write_agent(tmp_path)).code == 1
    counting = write_agent(tmp_path, (PRINT, "print(text, usage)"))
    assert cli(*command, "--expect=usage", "--", *counting).code == 0
    assert cli(*command, "--expect=colour", "--", *counting).code == 2


@pytest.mark.parametrize("shown, code", [("text", 1), ("text, usage", 0)])
def test_what_the_unstreamed_program_shows_is_demanded(cli, tmp_path, shown, code):
    (tmp_path / "twin.py").write_text(
        "import os, urllib.request\n"
        "url = os.environ['OPENAI_BASE_URL'] + '/chat/completions'\n"
        """print(urllib.request.urlopen(url, b'{"model": "m", "messages": []}').read())\n"""
    )
    agent = write_agent(tmp_path, (PRINT, f"print({shown}, 'finish:', finish)"))
    twin = f"--unstreamed={sys.executable} twin.py"
    assert cli("check", "--scenario=plain", twin, "--", *agent).code == code


@pytest.mark.parametrize("piece, code", [("piece", 0), ("piece.strip()", 1)])
def test_an_answer_is_followed_into_the_objects_that_a_target_yields(cli, tmp_path, piece, code):
    (tmp_path / "events.py").write_text(
        "import json, os, types, urllib.request\n"
        "def events():\n"
        "    url = os.environ['OPENAI_BASE_URL'] + '/chat/completions'\n"
        """    with urllib.request.urlopen(url, b'{"model": "m", "stream": true}') as reply:\n"""
        "        lines = [line[5:] for line in reply if line.startswith(b'data: {')]\n"
        "    for chunk in map(json.loads, lines):\n"
        "        piece = chunk['choices'][0]['delta'].get('content') or ''\n"
        f"        yield types.SimpleNamespace(type='delta', text={piece})\n"
    )
    ran = cli("check", "--scenario=plain", "--target=events:events")
    assert ran.code == code and "compared: text" in ran.out


def test_a_retry_that_is_still_backing_off_is_no_hang(cli, tmp_path):
    options = "check", "--json", "--scenario=eof", "--timeout=4", "--"
    waiting = (TELL, "import time; time.sleep(1); return turn(messages)")
    hanging = (TELL, "import time; time.sleep(60)")
    assert cli(*options, *write_agent(tmp_path, waiting)).code == 0
    assert cli(*options, *write_agent(tmp_path, hanging)).code == 1


def test_a_baseline_that_holds_one_changed_request_sees_the_next_change(cli, tmp_path):
    def agent(prompt):
        return write_agent(tmp_path, ('"tools": TOOLS, ', ""), ("Weather?", prompt))

    gate = "diff", tmp_path / "baseline.jsonl", tmp_path / "calls"
    with Provider(sending(*chat_events("Dry."))) as provider:
        cli("record", "-o", tmp_path / "calls", "--upstream", provider.url, "--", *agent("Rain?"))
    assert cli(*gate, "--update", "--", *agent("Rain today?")).code == 0
    assert cli(*gate, "--", *agent("Rain today?")).code == 0
    assert cli(*gate, "--", *agent("Snow today?")).code == 1


@pytest.mark.parametrize("raises, expected", [(True, []), (False, ["warning"])])
def test_a_recording_that_is_itself_broken_is_judged_by_the_exception(cli, save, raises, expected):
    save("cut.sse", b"".join(chat_events("Low", " tide")[:-2]))
    program = (
        "import httpx, os\n"
        "text = httpx.post(os.environ['OPENAI_BASE_URL'] + '/chat/completions', json={}).text\n"
        f"try: assert '[DONE]' in text or {not raises}\n"
        "except AssertionError: print('it was cut')\n"
    )
    ran = cli("replay", "--json", "cut.sse", "--", sys.executable, "-c", program)
    ignored = (each for each in ran.records("finding") if each["rule"] == "failure-ignored")
    assert [each["severity"] for each in ignored] == expected
