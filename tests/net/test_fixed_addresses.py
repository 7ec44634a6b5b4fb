"""Programs with a made-up host in their code, in a network that has only loopback."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import trustme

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
            print("[DONE]" in call() and "led")
        except Exception as error:
            print(type(error).__name__)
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
    other = "https://chat.test/channels/1/messages"
    output, printed = replayed(tmp_path, "--", sys.executable, "-c", CLIENTS, URL, other)
    assert output.split()[:5] == ["led"] * 5
    assert output.split()[5:] == [
        *("ConnectError", "ConnectError"),
        *("ClientConnectorDNSError", "ConnectionError", "URLError"),
    ]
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


# Runs a command beside a provider, and a company's proxy through which alone it can be reached.
NETWORK = """
import select, socket, ssl, subprocess, sys, threading, os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

class Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.wfile.write(b"HTTP/1.1 200 OK\\r\\n\\r\\n")
        with socket.create_connection(provider.server_address) as far:
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if "converse" not in self.path:
            return self.reply(200, b"data: [DONE]\\n\\n")
        names = self.headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
        url = f"https://{self.headers['host']}{self.path}"
        request = AWSRequest("POST", url, {name: self.headers[name] for name in names}, body)
        request.context["timestamp"] = self.headers["x-amz-date"]
        signer = SigV4Auth(Credentials("made-up-id", "made-up-secret"), "bedrock", "here-1")
        text = signer.string_to_sign(request, signer.canonical_request(request))
        is_valid = self.headers["authorization"].endswith(signer.signature(text, request))
        self.reply(400, b"{}", "ValidationException" if is_valid else "BadSignature")

    def reply(self, status, body, error=""):
        self.send_response(status)
        self.send_header("content-length", str(len(body)))
        self.send_header("x-amzn-ErrorType", error)
        self.end_headers()
        self.wfile.write(body)

tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(sys.argv[1])
provider, company = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2))
provider.socket = tls.wrap_socket(provider.socket, server_side=True)
for server in provider, company:
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
os.environ["HTTPS_PROXY"] = f"http://127.0.0.1:{company.server_port}"
sys.exit(subprocess.call(sys.argv[2:]))
"""
BOTO3 = """
import boto3
client = boto3.client(
    "bedrock-runtime", "here-1", endpoint_url="https://models.test",
    aws_access_key_id="made-up-id", aws_secret_access_key="made-up-secret",
)
def add_header(request, **_):
    request.headers["Accept-Encoding"] = "gzip"
client.meta.events.register("before-sign", add_header)
try:
    client.converse_stream(modelId="a.b-v1:0", messages=[])
except Exception as error:
    print(type(error).__name__)
"""


def recorded(folder, *command, **variables):
    """The program's output, and the text of each recording."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("models.test", "usage.test")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    network = [sys.executable, "-c", NETWORK, folder / "server.pem"]
    trusted = dict.fromkeys(("SSL_CERT_FILE", "CURL_CA_BUNDLE"), str(folder / "ca.pem"))
    record = [*CLI, "record", "-o", folder / "calls", "--"]
    done = isolated(*network, *record, *command, **trusted, **variables)
    return done.stdout, [file.read_text() for file in sorted((folder / "calls").iterdir())]


def test_python_clients_are_recorded_and_a_signature_stays_valid(tmp_path):
    output, recordings = recorded(tmp_path, sys.executable, "-c", CLIENTS + BOTO3, URL)
    assert output.split() == [*["led"] * 5, "ValidationException"]
    assert [URL in each for each in recordings] == [*[True] * 5, False]
    assert '"x-amzn-errortype":"ValidationException"' in recordings[-1]
    assert "made-up-id" not in recordings[-1]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_is_recorded_at_a_models_host_with_a_good_certificate_and_nowhere_else(tmp_path):
    urls = [
        URL,
        "https://models.test/ping",
        "https://usage.test/v1/chat/completions",
        "https://impostor.test/v1/chat/completions",
    ]
    curl = ["curl", "-s", "-d", "{}", *urls]
    output, recordings = recorded(tmp_path, *curl, STREAMDOCTOR_HOSTS="models.test,imp*.test")
    assert output.count("[DONE]") == 3 and "cannot reach https://impostor.test" in output
    assert [URL in each for each in recordings] == [True]


def test_every_forked_run_of_a_check_reaches_its_own_stand_in(tmp_path):
    (tmp_path / "app.py").write_text(
        "import httpx\n"
        "body = {'model': 'm', 'stream': True, 'messages': [{'role': 'user', 'content': 'hi'}]}\n"
        f"print(httpx.post({URL!r}, json=body).status_code)\n"
    )
    scenarios = ["--scenario", "plain", "--scenario", "bad-request", "--scenario", "rate-limit"]
    done = isolated(*CLI, "check", "--json", *scenarios, "--", sys.executable, tmp_path / "app.py")
    outputs = {json.loads(line).get("output") for line in done.stdout.splitlines()}
    assert outputs >= {"200\n", "400\n", "429\n"}, done.stderr


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_fetch_reaches_the_stand_in_and_other_calls_are_still_refused(tmp_path):
    (tmp_path / "app.mjs").write_text(f"""
        const post = {{ method: "POST", body: '{{"stream": true}}' }};
        for (const call of [["{URL}", post], [new Request("{URL}", post)]])
            console.log((await (await fetch(...call)).text()).includes("[DONE]"));
        await fetch("https://usage.test/ping", post).catch((e) => console.log(e.cause.code));
    """)
    for number in range(2):
        shutil.copy(CHAT, tmp_path / f"{number}.jsonl")
    output, _ = replayed(*tmp_path.glob("*.jsonl"), "--", "node", tmp_path / "app.mjs")
    assert output.split() == ["true", "true", "ECONNREFUSED"]
