import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from streamdoctor.model.services import ServiceOptions
from streamdoctor.subjects.service.host import free_port
from streamdoctor.subjects.service.requests import ways_to_ask
from tests.web import found

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SERVICE = (sys.executable, str(ROOT / "tests/service.py"))
CHAT = ROOT / "samples/chat.jsonl"
GATEWAY = "/v1/chat/completions"


@pytest.fixture
def check(cli):
    def run(service, scenarios, *options, path="/chat"):
        command = [*SERVICE, *service.split()]
        chosen = ["--scenario", scenarios, "--through", path]
        return cli("check", "--json", *chosen, *options, "--", *command)

    return run


@pytest.mark.parametrize("format", ["sse", "text"])
def test_a_correct_service_gets_no_finding(check, format):
    ran = check(format, "plain,paragraphs,eof,error,http-error,disconnect,concurrent")
    assert (ran.code, found(ran), len(ran.records("result"))) == (0, set(), 7)


@pytest.mark.parametrize("format", ["ndjson", "text"])
def test_a_swallowed_failure_and_changed_text_are_errors(check, format):
    ran = check(f"{format} swallows strips", "paragraphs,prefix-delta,eof")
    assert found(ran) == {("prefix-delta", "answer-corrupted"), ("eof", "failure-ignored")}
    assert {each["severity"] for each in ran.records("finding")} == {"error"}


def test_an_answer_is_followed_into_the_history_of_the_next_question(check):
    assert found(check("sse remembers", "plain")) == set()
    assert found(check("sse remembers glues", "plain")) == {("plain", "answer-corrupted")}


def test_an_emoji_may_be_passed_on_as_two_escapes(check):
    assert found(check("sse halves-emoji", "emoji")) == set()


def test_buffering_is_found(check):
    assert found(check("sse buffers", "plain")) == {("plain", "stream-buffered")}


def test_a_call_that_outlives_its_client_is_found(check):
    assert ("disconnect", "upstream-left-open") in found(check("sse leaks", "disconnect"))


def test_a_writer_that_clients_share_is_found_only_when_they_overlap(check):
    findings = found(check("sse shares", "plain,concurrent"))
    assert ("concurrent", "streams-mixed") in findings
    assert {scenario for scenario, _ in findings} == {"concurrent"}


def test_a_wait_with_no_limit_is_a_warning(check):
    ran = check("sse", "stall", "--stall-seconds=0.2")
    assert (ran.code, found(ran)) == (0, {("stall", "consumer-unbounded")})


def test_a_service_that_dies_is_reported_and_started_again(check):
    ran = check("sse dies", "eof,disconnect,error")
    assert found(ran) == {("eof", "program-failed"), ("error", "program-failed")}
    assert "giving up" in ran.records("finding")[0]["evidence"]


def test_a_cool_down_does_not_spoil_the_next_scenario(check):
    ran = check("sse cools-down swallows", "eof,error")
    assert found(ran) == {("eof", "failure-ignored"), ("error", "failure-ignored")}


def test_a_gateway_is_sent_tools_and_a_faithful_one_passes(check):
    ran = check("proxy", "plain,refusal,reasoning,length,eof,error,disconnect", path=GATEWAY)
    assert (ran.code, found(ran)) == (0, set())
    assert len(json.loads(ran.records("result")[0]["output"])["tool_calls"]) == 2


def test_a_gateway_owes_all_that_its_dialect_holds_and_keeps_its_rules(check):
    bugs = "proxy swallows drops-refusal drops-usage drops-index"
    assert found(check(bugs, "plain,refusal,eof", path=GATEWAY)) == {
        ("plain", "usage-wrong"),
        ("plain", "tool-index-invalid"),
        ("refusal", "usage-wrong"),
        ("refusal", "answer-corrupted"),
        ("eof", "failure-ignored"),
    }


def test_a_header_can_name_the_stand_in_and_is_then_kept_for_the_rerun(check):
    headers = ["-H", "x-portkey-host: {upstream}/v1", "-H", "x-spare-key: {upstream}/s3cr3t-p4th"]
    ran = check("proxy is-told-its-provider swallows", "eof", *headers, path=GATEWAY)
    assert found(ran) == {("eof", "failure-ignored")}
    assert "x-portkey-host: {upstream}/v1" in ran.records("finding")[0]["rerun"]
    assert "s3cr3t" not in ran.out


def test_what_was_learnt_is_shown_and_can_be_overruled(check):
    ran = check("sse", "eof", "--error-when", "event: error")
    assert "the text at `token.text`, and ends with `done`" in ran.err
    assert found(ran) == {("eof", "failure-ignored")}
    assert "only token.text" in check("sse", "eof", "--text-at", "token.word").err


def test_several_instances_give_the_records_of_one(cli):
    command = ["--stall-seconds=0.5", "--shard=1/3", "--through=/chat", "--", *SERVICE, "sse"]
    one, several = (cli("check", "--json", f"-j{jobs}", *command, "swallows") for jobs in (1, 2))
    assert len(one.records("result")) >= 30 and found(one)
    assert one.out == several.out


def test_the_framing_of_a_response_can_be_stated(check):
    assert "JSON lines" in check("ndjson", "plain").err
    assert "JSON lines" not in check("ndjson", "plain", "--framing", "text").err


def test_a_saved_run_has_both_sides_and_gives_its_finding_again(check, cli):
    check("sse swallows", "eof", "-o", "runs")
    assert found(cli("replay", "--json", "runs")) == {("eof", "failure-ignored")}


def test_known_findings_are_accepted(check):
    check("sse swallows", "eof", "--accept", "known.jsonl", "--update")
    assert check("sse swallows", "eof", "--accept", "known.jsonl").code == 0
    assert check("sse swallows strips", "eof,prefix-delta", "--accept", "known.jsonl").code == 1


def test_a_recording_is_replayed_through_a_service(cli):
    options = ["--fault=eof", "--scenario=plain,disconnect", "--through=/chat"]
    ran = cli("replay", CHAT, "--json", *options, "--", *SERVICE, "sse", "swallows")
    assert (found(ran), len(ran.records("result"))) == ({("eof", "failure-ignored")}, 3)


def test_a_baseline_holds_until_the_service_changes(cli):
    gate = ["diff", "base.jsonl", CHAT, "--fault=eof", "--fault=rechunk", "--through=/chat"]
    assert cli(*gate, "--update", "--", *SERVICE, "sse").code == 0
    assert cli(*gate, "--", *SERVICE, "sse").code == 0
    assert cli(*gate, "--", *SERVICE, "sse", "swallows").code == 1


def test_a_services_port_is_below_those_that_the_system_hands_out():
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert max(free_port() for _ in range(20)) < 32768 <= other.getsockname()[1]


def test_a_running_service_is_checked_and_left_running(cli):
    port, upstream = free_port(), free_port()
    variables = {"PORT": str(port), "OPENAI_BASE_URL": f"http://127.0.0.1:{upstream}/v1"}
    with subprocess.Popen([*SERVICE, "sse", "swallows"], env=os.environ | variables) as service:
        try:
            where = ["--through", f"http://127.0.0.1:{port}/chat", "--port", upstream]
            ran = cli("check", "--json", "--scenario=plain,eof", *where)
            assert (found(ran), service.poll()) == ({("eof", "failure-ignored")}, None)
        finally:
            service.kill()


def test_a_copied_content_length_gives_way_to_that_of_the_body():
    request, *_ = ways_to_ask(
        ServiceOptions(address="/chat", headers=("Content-Length: 3", "X-Team: a"))
    )
    assert request.headers == {"content-type": "application/json", "x-team": "a"}


def test_a_service_that_never_calls_gets_one_message_and_is_ended(check):
    ran = check(f"sse refuses {os.getpid()}", "plain")
    assert ran.code == 2
    assert "never called the stand-in: it answered HTTP 429" in ran.err
    assert "BASE_URL" not in ran.err
    commands = [each.info["cmdline"] or [] for each in psutil.process_iter(["cmdline"])]
    assert "  | " in ran.err and not any(
        words[-2:] == ["refuses", str(os.getpid())] for words in commands
    )


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("print('no config'); exit(4)", "exited with code 4 before it listened"),
        ("import time; print('no config'); time.sleep(60)", "did not listen"),
    ],
)
def test_a_service_that_never_listens_is_quoted(cli, code, message):
    ran = cli("check", "--through=/chat", "--timeout=2", "--", sys.executable, "-c", code)
    assert ran.code == 2
    assert message in ran.err
    assert "  | no config" in ran.err.splitlines()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--through /chat", "give the service's command"),
        ("--through http://127.0.0.1:1/chat", "give --port"),
        ("--through chat -- true", "takes a path"),
        ("--through /chat -H nonsense -- true", "'Name: value'"),
        ("--through /chat --done-when ( -- true", "--done-when: "),
        ("--through http://localhost..:1/chat --port {free}", "nothing listens"),
        ("-d {} -- true", "add --through"),
    ],
)
def test_bad_options_get_one_message(cli, options, message):
    ran = cli("check", *options.replace("{free}", str(free_port())).split())
    assert ran.code == 2
    assert message in ran.err


def test_a_finding_of_a_service_is_shrunk(check, cli, tmp_path):
    check("sse strips", "prefix-delta", "-o", "runs")
    (saved,) = (tmp_path / "runs").iterdir()
    options = ["--rule=answer-corrupted", "-o", "small.jsonl", "--through=/chat"]
    ran = cli("shrink", saved, *options, "--", *SERVICE, "sse", "strips")
    assert ran.code == 0, ran.err
    assert (tmp_path / "small.jsonl").stat().st_size < saved.stat().st_size / 2


@pytest.mark.parametrize("bug, rules", [("", set()), ("hides", {("error", "span-hides-failure")})])
def test_the_spans_that_a_service_exports_are_judged(check, bug, rules):
    assert found(check(f"sse exports {bug}", "plain,error")) == rules
