"""`check` on programs that make several calls."""

import json
import signal
import subprocess
import sys

import pytest

from tests.programs import write

pytestmark = pytest.mark.slow

ASK = """
    import urllib.request
    def ask(prompt, *, is_careful=True, stream=True):
        body = BODY | {"stream": stream, "messages": [{"role": "user", "content": prompt}]}
        request = urllib.request.Request(URL, json.dumps(body).encode())
        with urllib.request.urlopen(request, timeout=5) as response:
            text = response.read().decode()
        if not stream:
            return json.loads(text)["choices"][0]["message"]["content"]
        if is_careful and "[DONE]" not in text:
            raise RuntimeError("the answer is not whole")
        return "".join(map(piece, text.splitlines()))
"""
AT_ONCE = """
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor() as pool:
        guard, answer = pool.map(ask, ["Is this safe to answer?", "When is high tide?"])
    print(answer)
"""
CARELESS_SECOND = 'ask("Choose a route"); print(ask("When is high tide?", is_careful=False))'
APP = ("--", sys.executable, "app.py")


@pytest.fixture
def check(cli, tmp_path):
    def run(source, scenarios, *options):
        write(tmp_path, ASK, source)
        return cli("check", "--scenario", scenarios, *options, *APP)

    return run


def test_a_failure_is_tried_on_each_kind_and_the_finding_names_its_call(check):
    ran = check(CARELESS_SECOND, "plain,eof", "--json")
    runs = [(each["fault"], each["index"], each["kinds_of_call"]) for each in ran.records("result")]
    assert runs == [("plain", 0, 2), ("eof", 0, 2), ("eof", 1, 2)]
    (finding,) = ran.records("finding")
    assert (finding["rule"], finding["index"]) == ("failure-ignored", 1)
    assert finding["call"].startswith("2 of 2")
    assert "2 kinds of call" in check(CARELESS_SECOND, "plain").out


@pytest.mark.parametrize(
    "source",
    [
        'ask("Choose a route"); print(ask("When is high tide?"))',
        'print(ask("When is high tide?")); print(ask("Give this a title", stream=False))',
        AT_ONCE,
    ],
    ids=["in turn", "not streamed", "at once"],
)
def test_careful_calls_have_no_finding(check, source):
    ran = check(source, "plain,paragraphs,rechunk,eof", "--json")
    assert (ran.code, ran.records("finding")) == (0, [])


def test_prompts_that_differ_only_in_a_number_are_one_kind(check):
    ran = check('for n in range(3): print(ask(f"Sum up page {n}"))', "eof", "--json")
    assert [each["kinds_of_call"] for each in ran.records("result")] == [1]


def test_a_call_that_a_later_run_does_not_reach_is_said(check):
    source = """
    first = ask("Choose a route")
    if not os.path.exists("ran"):
        open("ran", "w").close()
        print(ask("When is high tide?"))
    """
    ran = check(source, "eof", "--json", "--no-sandbox")
    gaps = [each["message"] for each in ran.records("finding") if each["rule"] == "not-checked"]
    assert any("call 2 of 2" in gap and "did not reach it" in gap for gap in gaps)


def test_an_accepted_finding_passes_in_a_scenario_that_its_file_has_not_seen(check):
    gate = ("--fail-on=warning", "--accept=known.jsonl")
    assert check(CARELESS_SECOND, "eof", *gate, "--update").code == 0
    assert check(CARELESS_SECOND, "eof,error", "--fail-on=warning").code == 1
    assert check(CARELESS_SECOND, "eof,error", *gate).code == 0


def test_an_accepted_finding_that_spreads_to_ordinary_answers_fails(check):
    gate = ("--accept=known.jsonl", "--fail-on=warning")
    crash = 'text = ask("When is high tide?"); print(text); assert {}'
    check(crash.format(r'"\n" not in text'), "plain,paragraphs", *gate, "--update")
    assert check(crash.format(r'"\n" not in text'), "plain,blank-lines", *gate).code == 0
    assert check(crash.format("not text"), "plain", *gate).code == 1


def test_what_was_found_before_ctrl_c_is_printed(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    slow_after_a_failure = """
    import time
    try:
        print(ask("When is high tide?"))
    except RuntimeError:
        time.sleep(50)
    raise KeyError("tide")
    """
    write(tmp_path, ASK, slow_after_a_failure)
    command = [
        sys.executable,
        "-m",
        "streamdoctor",
        "check",
        "--json",
        "--scenario=plain,eof",
        *APP,
    ]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        records = [json.loads(process.stdout.readline()) for _ in range(2)]
        assert process.poll() is None
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.stdout.readlines()[-1])
    assert records[1]["rule"] == "program-failed"
    assert (summary["runs"], summary["problems"]) == (1, 1)
