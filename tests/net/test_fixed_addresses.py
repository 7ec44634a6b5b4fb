"""Programs with a made-up host in their code, in a network that has only loopback."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.net.parts import CLI, environment

ISOLATED = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
CHAT = Path(__file__).parents[2] / "samples" / "chat.jsonl"
URL = "https://models.test/v1/chat/completions"
CLIENTS = """
import asyncio, sys, urllib.request
import aiohttp, httpx, requests

BODY = {"stream": True}

async def on_aiohttp(url):
    async with aiohttp.ClientSession() as session, session.post(url, json=BODY) as response:
        return await response.text()

async def on_async_httpx(url):
    async with httpx.AsyncClient() as client:
        return (await client.post(url, json=BODY)).text

def on_urllib(url):
    with urllib.request.urlopen(url, b'{"stream": true}') as response:
        return response.read().decode()

for url in sys.argv[1:]:
    for call in (
        lambda: httpx.post(url, json=BODY).text,
        lambda: asyncio.run(on_async_httpx(url)),
        lambda: asyncio.run(on_aiohttp(url)),
        lambda: requests.post(url, json=BODY).text,
        lambda: on_urllib(url),
    ):
        try:
            print("[DONE]" in call())
        except Exception as error:
            print("streamdoctor refused" in repr(error) or type(error).__name__)
"""


@pytest.fixture(scope="module", autouse=True)
def namespace():
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("a network namespace cannot be made here")


def isolated(*command, **variables):
    words = [*ISOLATED, *map(str, command)]
    done = subprocess.run(
        words, env=environment(**variables), capture_output=True, text=True, timeout=120
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def replayed(*words):
    """The program's output, and all that streamdoctor printed."""
    done = isolated(*CLI, "replay", "--json", *words)
    records = [json.loads(line) for line in done.stdout.splitlines()]
    outputs = [record["output"] for record in records if "output" in record]
    assert outputs, done.stdout + done.stderr
    return outputs[0], done.stdout


def test_python_clients_reach_the_stand_in_and_other_calls_are_still_refused(tmp_path):
    for number in range(5):
        shutil.copy(CHAT, tmp_path / f"{number}.jsonl")
    program = CLIENTS.replace('print("[DONE]" in call())', 'print("[DONE]" in call() and "led")')
    other = "https://chat.test/channels/1/messages"
    output, printed = replayed(tmp_path, "--", sys.executable, "-c", program, URL, other)
    assert output.split()[:5] == ["led"] * 5
    assert len(output.split()) == 10 and "led" not in output.split()[5:]
    assert "call-unanswered" not in printed


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_reaches_the_stand_in_over_tls_and_other_calls_get_no_reply():
    script = (
        f"""curl -s {URL} -d '{{"stream": true}}'; curl -s https://usage.test/ping || echo no"""
    )
    output, printed = replayed(CHAT, "--", "sh", "-c", script)
    assert output.split()[-2:] == ["[DONE]", "no"]
    assert "call-unanswered" not in printed


def test_nothing_is_redirected_when_the_network_is_allowed():
    script = (
        'echo "<$HTTPS_PROXY$STREAMDOCTOR_LEAD>"; curl -s $OPENAI_BASE_URL/chat/completions -d {}'
    )
    output, _ = replayed(CHAT, "--allow-network", "--", "sh", "-c", script)
    assert output.startswith("<>")
