import json
import os
import pty
import signal
import subprocess
import sys

import pytest
import typer

from streamdoctor.cli.record import record
from streamdoctor.dialects.environment import VARIABLES
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.storage.load import load
from streamdoctor.storage.sources import find
from tests.net.parts import (
    ASK,
    CHAT,
    CLI,
    KEY,
    PATIENCE,
    Client,
    Provider,
    Recorded,
    chat_events,
    dead_url,
    listening,
    run,
    run_on_a_full_disk,
    sending,
    started,
    stop,
)

EVENTS = chat_events("Hel", "lo")
BODY = b"".join(EVENTS)

SDK_PROGRAM = """
import openai, sys
with openai.OpenAI().chat.completions.create(model=input(), messages=[], stream=True) as stream:
    print("".join(chunk.choices[0].delta.content or "" for chunk in stream))
sys.exit(7)
"""
PLAIN_PROGRAM = """
import os, sys, urllib.request
for variable in sys.argv[1:]:
    url = os.environ[variable] + "/chat/completions"
    with urllib.request.urlopen(url, b'{"stream":true}') as response:
        for line in response:
            print(line.decode(), end="", flush=True)
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "001-chat.jsonl"


def plain_program(*variables):
    return "--", sys.executable, "-c", PLAIN_PROGRAM, *variables


def test_one_request_is_sent_echoed_and_recorded(tmp_path, file):
    (tmp_path / "ask.json").write_bytes(ASK)
    with Provider(sending(*EVENTS)) as provider:
        options = "-d", f"@{tmp_path / 'ask.json'}", "-H", f"Authorization: Bearer {KEY}"
        done = run("record", provider.url + CHAT, *options, "-o", file)
    [(path, headers, body, _)] = provider.seen
    assert (path, headers["authorization"], body) == (CHAT, f"Bearer {KEY}", ASK)
    assert headers["content-type"] == "application/json"
    assert (done.returncode, done.stdout, Recorded(file).chunks) == (0, BODY, EVENTS)
    assert KEY not in Recorded(file).text + done.stderr


def test_a_request_body_can_be_left_out(file):
    with Provider(sending(*EVENTS)) as provider:
        run("record", provider.url + CHAT, "-d", '{"q":"private"}', "--no-request-body", "-o", file)
    assert provider.seen[0][2] == b'{"q":"private"}'
    assert Recorded(file).chunks == EVENTS and "private" not in Recorded(file).text


def test_a_file_is_replaced_only_with_force(file):
    with Provider(sending(EVENTS[0], then="cut")) as cutting:
        assert "cut by the upstream" in run("record", cutting.url, "-o", file).stderr
    with Provider(sending(*EVENTS)) as provider:
        refused = run("record", provider.url, "-o", file)
        assert (refused.returncode, provider.seen) == (2, []) and "--force" in refused.stderr
        assert Recorded(file).end["how"] == "cut"
        assert run("record", provider.url, "-o", file, "--force").returncode == 0
    assert Recorded(file).chunks == EVENTS


def test_a_dead_server_is_one_message_and_no_file(file):
    with dead_url() as url:
        done = run("record", url, "-o", file)
    assert (done.returncode, file.exists()) == (2, False)
    assert "Connection refused" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_standard_input_keeps_its_reads_through_a_signal(file, number):
    with started("record", "-", "-o", file) as process:
        for event in EVENTS:
            os.write(process.stdin.fileno(), event)
            assert process.stdout.read(len(event)) == event
        stop(process, number)
    assert process.returncode == 128 + number
    assert (Recorded(file).chunks, Recorded(file).end["how"]) == (EVENTS, "interrupted")


def test_the_headers_that_curl_prints_go_through_the_allow_list(file):
    head = (
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/2 429 \r\nretry-after: 3\r\nset-cookie: s3cr3t\r\n\r\n"
    )
    assert run("record", "-", "-o", file, input=head + b"{}").stdout == head + b"{}"
    recorded = Recorded(file)
    assert (recorded.response["status"], recorded.response["headers"]) == (
        429,
        {"retry-after": "3"},
    )
    assert (recorded.chunks, recorded.end["how"]) == ([b"{}"], "complete")


def test_curls_verbose_notes_are_refused(file):
    notes = f"*   Trying 127.0.0.1...\n> Authorization: Bearer {KEY}\n".encode()
    assert (run("record", "-", "-o", file, input=notes).returncode, file.exists()) == (2, False)


def test_standard_input_goes_on_past_a_file_that_may_not_be_replaced(file):
    file.write_text("old")
    done = run("record", "-", "-o", file, input=BODY)
    assert (done.returncode, done.stdout, file.read_text()) == (2, BODY, "old")
    assert "--force" in done.stderr


def test_a_closed_pipe_ends_the_recording_quietly(file):
    with started("record", "-", "-o", file) as process:
        process.stdout.close()
        os.write(process.stdin.fileno(), EVENTS[0])
        assert process.stderr.read().count(b"\n") == 1
        assert process.wait(PATIENCE) == 0
    assert Recorded(file).end["how"] == "client-left"


def test_control_sequences_do_not_reach_a_terminal(file):
    screen, terminal = pty.openpty()
    command = [*CLI, "record", "-", "-o", file]
    subprocess.run(command, input=b"data: \x1b[2J\n", stdout=terminal, timeout=PATIENCE, check=True)
    assert os.read(screen, 100) == b"data: \\x1b[2J\r\n"
    assert Recorded(file).chunks == [b"data: \x1b[2J\n"]
    os.close(screen)
    os.close(terminal)


def test_a_full_disk_does_not_stop_the_echo(file):
    done = run_on_a_full_disk(2000, "record", "-", "-o", file, input=BODY * 500)
    assert (done.returncode, done.stdout) == (2, BODY * 500)
    assert done.stderr.count("cannot write") == 1


def test_an_unchanged_sdk_program_is_recorded_with_the_probes_facts(tmp_path, file):
    with Provider(sending(*EVENTS)) as provider:
        command = "--upstream", provider.url, "--", sys.executable, "-c", SDK_PROGRAM
        done = run("record", "-o", tmp_path, *command, input=b"piped", env={"OPENAI_API_KEY": KEY})
    assert (done.returncode, done.stdout) == (7, b"Hello\n")
    recorded = Recorded(file)
    assert (recorded.chunks, json.loads(recorded.request["body"])["model"]) == (EVENTS, "piped")
    assert KEY not in recorded.text
    records = map(json.loads, run("replay", file, "--json").stdout.splitlines())
    [program] = [record for record in records if record.get("subject") == "program"]
    assert (program["exit_code"], program["lifecycle"]["response_closed"]) == (7, True)


def test_each_variable_leads_to_the_upstream_that_it_held(tmp_path):
    with Provider(sending(b"one\n")) as one, Provider(sending(b"two\n")) as two, dead_url() as dead:
        env = {provider.name: dead for provider in VARIABLES}
        env |= {"OPENAI_BASE_URL": one.url + "/api/v1", "ANTHROPIC_BASE_URL": two.url}
        program = plain_program("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL")
        done = run("record", "-o", tmp_path, "--compress", "--no-probe", *program, env=env)
    assert done.stdout == b"one\ntwo\n"
    assert (one.seen[0][0], two.seen[0][0]) == ("/api/v1/chat/completions", "/chat/completions")
    traces = [trace for source in find([tmp_path]) for trace in load(source)]
    assert [trace.name for trace in traces] == ["001-chat.jsonl.zst", "002-chat.jsonl.zst"]
    body, end = traces[1].body()
    assert (body.data, end.how, end.anomalies, end.facts) == ([b"two\n"], "complete", (), ())


def test_a_program_that_makes_no_call_is_told_so(tmp_path):
    with dead_url() as url:
        done = run("record", "-o", tmp_path, "--upstream", url, *plain_program())
    assert done.returncode == 0
    assert "no call was seen" in done.stderr and "OPENAI_BASE_URL" in done.stderr


def test_a_full_disk_is_one_error_and_the_programs_streams_go_on(tmp_path):
    with Provider(sending(*EVENTS * 10)) as provider:
        program = plain_program("OPENAI_BASE_URL", "OPENAI_BASE_URL")
        options = "-o", tmp_path, "--upstream", provider.url, "--no-probe"
        done = run_on_a_full_disk(2000, "record", *options, *program)
    assert (done.returncode, done.stdout) == (2, BODY * 20)
    assert done.stderr.count("cannot write") == 1
    assert "2 could not be written" in done.stderr


@pytest.mark.parametrize(
    ("number", "send"), [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)]
)
def test_a_signal_ends_the_program_and_marks_its_call_interrupted(tmp_path, file, number, send):
    with Provider(sending(b"first\n", then="hold")) as provider:
        arguments = "-o", tmp_path, "--upstream", provider.url, *plain_program("OPENAI_BASE_URL")
        with started("record", *arguments, start_new_session=True) as process:
            assert process.stdout.readline() == b"first\n"
            send(process.pid, number)
            assert process.wait(PATIENCE) == 128 + number
    assert (Recorded(file).chunks, Recorded(file).end["how"]) == ([b"first\n"], "interrupted")


def test_a_standing_proxy_stops_on_ctrl_c_with_its_recordings_ended(tmp_path, file):
    with (
        Provider(sending(*EVENTS[:2], then="hold")) as provider,
        listening("record", "-o", tmp_path, "--upstream", provider.url, "--listen", 0) as process,
        Client(process.url) as client,
    ):
        chunks = client.ask().chunks()
        assert [next(chunks), next(chunks)] == EVENTS[:2]
        assert "1 recording in" in stop(process, signal.SIGINT)
        assert (client.until_cut(), process.returncode) == ([], 0)
    assert "x-streamdoctor-call" not in client.headers
    assert (Recorded(file).chunks, Recorded(file).end["how"]) == (EVENTS[:2], "interrupted")


@pytest.mark.parametrize("options", [[], ["--compress"]], ids=["plain", "compressed"])
def test_kill_9_loses_no_chunk_that_the_client_had(tmp_path, options):
    events = [b"data: %d\n\n" % number for number in range(50_000)]
    with Provider(sending(*events, then="hold")) as provider:
        arguments = "-o", tmp_path, "--upstream", provider.url, "--listen", 0, *options
        with listening("record", *arguments) as process, Client(process.url) as client:
            chunks = client.ask().chunks()
            received = [next(chunks) for _ in range(300)]
            process.kill()
            received += client.until_cut()
    [trace] = load(next(find([tmp_path])))
    *batches, end = trace.body()
    kept = b"".join(data for batch in batches for data in batch.data)
    assert kept.startswith(b"".join(received)) and end.how == "torn"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "one thing to record"),
        (["--listen", "0"], "needs --upstream"),
        (["--listen", "0", "--upstream", "127.0.0.1"], "starts with http://"),
        (["127.0.0.1/v1", "-d", "{}"], "--data goes with a URL"),
        (["{url}", "-H", KEY], "'Name: value'"),
        (["{url}", "-d", "@absent.json"], "cannot read absent.json"),
        (["--upstream", "{url}", "--", "./absent"], "cannot run ./absent"),
    ],
)
def test_a_wrong_call_gets_one_clear_message(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(record)
    with dead_url() as url, pytest.raises(StreamdoctorError, match=message) as raised:
        words = [word.replace("{url}", url) for word in arguments]
        app(["-o", "out", *words], standalone_mode=False)
    assert KEY not in str(raised.value)
