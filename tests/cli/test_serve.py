import json
import signal
import socket

import httpx
import pytest

from tests.net.parts import (
    CHAT,
    Client,
    Provider,
    chat_events,
    listening,
    run,
    sending,
    stop,
)

EVENTS = chat_events("one", " two", " three")


@pytest.fixture
def body(tmp_path):
    path = tmp_path / "chat.sse"
    path.write_bytes(b"".join(EVENTS))
    return path


def test_a_raw_body_goes_out_an_event_at_a_time_and_each_call_is_logged(body):
    (body.parent / "README.md").write_text("# Not a stream\n")
    with listening("serve", body.parent, "--port", 0) as process, Client(process.url) as client:
        assert process.stdout.readline().decode() == f"export OPENAI_BASE_URL={process.url}/v1\n"
        assert list(client.ask().chunks()) == EVENTS
        client.ask("/v1/responses").read()
        log = stop(process, signal.SIGINT)
    assert process.returncode == 0
    assert f"call 1, POST {CHAT}: {body}, status 200" in log
    assert "warning: call 2, POST /v1/responses: no recording is of" in log


def test_a_recording_goes_out_in_the_chunks_that_were_recorded(tmp_path):
    whole, file = b"".join(EVENTS), tmp_path / "chat.jsonl.zst"
    chunks = [whole[start : start + 101] for start in range(0, len(whole), 101)]
    with Provider(sending(*chunks)) as provider:
        run("record", provider.url + CHAT, "-d", "{}", "-o", file)
    with listening("serve", file, "--port", 0) as process, Client(process.url) as client:
        assert list(client.ask().chunks()) == chunks


@pytest.mark.parametrize(
    ("fault", "option", "warning"),
    [
        ("stall", "--stall-seconds=0.05", "still waiting after 0.05 s"),
        ("runaway", "--runaway-bytes=5000", "still reading after 5,000 bytes"),
    ],
)
def test_a_client_that_is_still_there_at_a_bound_gets_a_warning(body, fault, option, warning):
    with listening("serve", body, "--port", 0, "--fault", fault, option) as process:
        with Client(process.url) as client:
            client.ask().until_cut()
        assert warning in stop(process)


def test_a_warning_about_a_file_cannot_act_on_the_terminal(tmp_path):
    request = {"method": "POST", "url": f"http://localhost{CHAT}"}
    whole = {"mimeType": "text/event-stream", "text": b"".join(EVENTS).decode()}
    unsaved = {"mimeType": "text/event-stream", "size": 90}
    entries = [
        {"request": request, "response": {"status": 200, "content": content}}
        for content in (whole, unsaved)
    ]
    (tmp_path / "\x1b]0;title.har").write_text(json.dumps({"log": {"entries": entries}}))
    done = run("serve", tmp_path, "--fault", "nonsense")
    assert done.stderr.startswith("warning: ") and "\x1b" not in done.stderr


def test_a_port_in_use_is_a_clear_message(body):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("serve", body, "--port", taken.getsockname()[1])
    assert done.returncode == 2 and "already in use" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.sse"], "absent.sse: no such file"),
        (["."], "no stream was found"),
        ([".", "--speed", "0"], "more than 0"),
        (["--host", "localhost.."], "it is no host name"),
    ],
)
def test_a_wrong_call_gets_one_clear_message(tmp_path, arguments, message):
    done = run("serve", "--port", 0, *arguments, cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize(
    "origin, is_allowed",
    [
        ("http://localhost:5173", True),
        ("http://[::1]:3000", True),
        ("https://localhost.example.com", False),
        ("null", False),
    ],
)
def test_only_a_page_on_loopback_may_call_from_a_browser(body, origin, is_allowed):
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "x-key"}
    with listening("serve", body, "--port", 0) as process, httpx.Client(trust_env=False) as client:
        preflight = client.options(process.url + CHAT, headers={"origin": origin, **asking})
        reply = client.post(process.url + CHAT, headers={"origin": origin}, json={"stream": True})
    allowed = [each.headers.get("access-control-allow-origin") for each in (preflight, reply)]
    assert allowed == [origin if is_allowed else None] * 2
    assert preflight.headers.get("access-control-allow-headers") == (
        "x-key" if is_allowed else None
    )
