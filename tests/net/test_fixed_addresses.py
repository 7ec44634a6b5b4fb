"""Programs with a made-up host in their code, in a network that has only loopback."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import trustme

from streamdoctor.model.trace import Request, Response, Script, Trace
from streamdoctor.net.matching import Changed, Matcher
from streamdoctor.net.server import Incoming
from streamdoctor.probes import node
from tests.net.parts import CLI, environment
from tests.sandbox.parts import needs_curl, needs_node

pytestmark = pytest.mark.slow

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
        assert not os.environ.get("NEEDS_SANDBOX"), "no network namespace can be made here"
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


@needs_curl
def test_curl_reaches_the_stand_in_over_tls_and_other_calls_get_no_reply():
    script = (
        f"""curl -s {URL} -d '{{"stream": true}}'; curl -s https://usage.test/ping || echo no"""
    )
    output, printed = replayed(CHAT, "--", "sh", "-c", script)
    assert output.split()[-2:] == ["[DONE]", "no"]
    assert "call-unanswered" not in printed


def test_nothing_is_redirected_when_the_network_is_allowed():
    script = (
        'echo "<$HTTPS_PROXY$STREAMDOCTOR_REDIRECT>"; '
        "curl -s $OPENAI_BASE_URL/chat/completions -d {}"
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
        server = strict if self.path.startswith("mutual.") else provider
        with socket.create_connection(server.server_address) as far:
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if "GenerateContent" in self.path:
            part = b'{"content": {"parts": [{"text": "hi"}]}, "finishReason": "STOP"}'
            return self.reply(200, b'data: {"candidates": [%b]}\\n\\n' % part)
        if b'"model"' in body:
            delta = b'{"index": 0, "delta": {"content": "hi"}, "finish_reason": "stop"}'
            chunk = b'{"object": "chat.completion.chunk", "choices": [%b]}' % delta
            return self.reply(200, b"data: %b\\n\\ndata: [DONE]\\n\\n" % chunk)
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
        self.send_header("content-type", "application/json" if error else "text/event-stream")
        self.send_header("x-amzn-ErrorType", error)
        self.end_headers()
        self.wfile.write(body)

provider, strict, company = (ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(3))
for server, mode in (provider, ssl.CERT_NONE), (strict, ssl.CERT_REQUIRED):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sys.argv[1])
    tls.load_default_certs()
    tls.verify_mode = mode
    server.socket = tls.wrap_socket(server.socket, server_side=True)
for server in provider, strict, company:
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


def recorded(folder, *command, options=(), **variables):
    """The finished process, and the text of each recording."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate = authority.issue_cert("models.test", "usage.test", "mutual.test", "api.openai.com")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    network = [sys.executable, "-c", NETWORK, folder / "server.pem"]
    trusted = dict.fromkeys(("SSL_CERT_FILE", "CURL_CA_BUNDLE"), str(folder / "ca.pem"))
    record = [*CLI, "record", "-o", folder / "calls", *options, "--"]
    done = isolated(*network, *record, *command, **trusted, **variables)
    return done, [file.read_text() for file in sorted(folder.glob("calls/*"))]


@needs_curl
def test_curl_is_recorded_at_a_models_host_with_a_good_certificate_and_nowhere_else(tmp_path):
    urls = [
        URL,
        "https://models.test/ping",
        "https://usage.test/v1/chat/completions",
        "https://impostor.test/v1/chat/completions",
    ]
    curl = ["curl", "-s", "-d", "{}", *urls]
    done, recordings = recorded(tmp_path, *curl, STREAMDOCTOR_HOSTS="models.test,imp*.test")
    assert done.stdout.count("[DONE]") == 3
    assert "calls to impostor.test go direct and unrecorded: Hostname mismatch" in done.stderr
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


NODE = """
import https from "node:https";
const post = { method: "POST", body: '{"stream": true}' };
const onFetch = async (url) => (await fetch(url, post)).text();
const onRequest = async (url) => (await fetch(new Request(url, post))).text();
const onHttps = (url) => new Promise((resolve, reject) => {
  const request = https.request(url, post, async (response) => {
    resolve((await response.toArray()).join(""));
  });
  request.on("error", (cause) => reject({ cause })).end(post.body);
});
for (const url of process.argv.slice(2))
  for (const call of [onFetch, onRequest, onHttps])
    console.log(await call(url).then((text) => text.includes("[DONE]"), (e) => e.cause.code));
"""


@needs_node
def test_node_is_recorded_with_its_facts_and_replayed_into_and_other_calls_are_not_led(tmp_path):
    (tmp_path / "app.mjs").write_text(NODE)
    command = ["node", tmp_path / "app.mjs", URL, "https://usage.test/ping"]
    done, recordings = recorded(tmp_path, *command)
    assert done.stdout.split()[:3] == ["true"] * 3 and "true" not in done.stdout.split()[3:]
    assert [URL in each for each in recordings] == [True] * 3
    assert '"client":"fetch"' in recordings[-1] and '"client":"http"' in recordings[-1]
    output, _ = replayed(tmp_path / "calls", "--", *command)
    assert output.split() == [*["true"] * 3, *["ECONNREFUSED"] * 3]


@needs_node
def test_a_recorded_node_program_leaves_no_prompt_of_a_span_and_no_key_in_its_facts(tmp_path):
    span = {"name": "chat", "attributes": {"ai.prompt": "private", "ai.model.id": "small"}}
    log = Path(node.PRELOAD).with_name("log.cjs")
    (tmp_path / "app.cjs").write_text(f"""
        require("{log}").write("span-end", {{ id: "1", data: {json.dumps(span)} }});
        fetch("{URL}", {{ method: "POST" }}); // sk-A1b2C3d4E5f6G7h8I9j0
    """)
    _, [recording] = recorded(tmp_path, "node", tmp_path / "app.cjs")
    assert '{"ai.prompt":"","ai.model.id":"small"}' in recording
    assert "// REDACTED" in recording


SDKS = """
import openai
from google import genai

client = openai.OpenAI(base_url="https://models.test/v1", api_key="made-up")
with client.chat.completions.create(model="m", messages=[], stream=True) as stream:
    print(*(chunk.choices[0].delta.content for chunk in stream))
client = genai.Client(api_key="made-up", http_options={"base_url": "https://models.test"})
print(*(chunk.text for chunk in client.models.generate_content_stream(model="m", contents="?")))
"""


@needs_curl
def test_sdks_and_curl_are_recorded_and_then_replayed_into_with_no_change(tmp_path):
    (tmp_path / "app.py").write_text(SDKS + CLIENTS + BOTO3)
    script = f"curl -s {URL} -d '{{}}'; {sys.executable} {tmp_path}/app.py {URL}"
    done, recordings = recorded(tmp_path, "sh", "-c", script, STREAMDOCTOR_HOSTS="models.test")
    expected = ["data:", "[DONE]", "hi", "hi", *["led"] * 5, "ValidationException"]
    assert done.stdout.split() == expected
    assert ["https://models.test/" in each for each in recordings] == [True] * 9
    assert '"x-amzn-errortype":"ValidationException"' in recordings[-1]
    assert "made-up-id" not in recordings[-1]
    output, _ = replayed(tmp_path / "calls", "--", "sh", "-c", script)
    assert output.split() == expected


FALLBACKS = """
import os, subprocess, httpx

def call(base):
    httpx.post(f"{base}/chat/completions", json={}).raise_for_status()

call(os.getenv("OPENAI_BASE_URL", "https://models.test/v1"))
call(os.environ.get("OPENAI_BASE_URL") or "https://models.test/v1")
call(subprocess.getoutput("echo ${OPENAI_BASE_URL:-https://models.test/v1}"))
try:
    call(os.environ["OPENAI_BASE_URL"])
except KeyError:
    call("https://api.openai.com/v1")
"""


def hosts_of(recordings):
    return [each.partition("https://")[2].partition("/")[0] for each in recordings]


def test_a_python_programs_own_fallback_address_is_called_however_it_reads_it(tmp_path):
    _, recordings = recorded(tmp_path, sys.executable, "-c", FALLBACKS)
    assert hosts_of(recordings) == [*["models.test"] * 3, "api.openai.com"]


@needs_node
@needs_curl
def test_so_is_that_of_a_node_program_and_of_a_shell_script(tmp_path):
    (tmp_path / "own.cjs").write_text("""
        const setting = (name) => process.env[name];
        const base = setting("OPENAI_BASE_URL") ?? "https://models.test/v1";
        fetch(`${base}/chat/completions`, { method: "POST", body: "{}" });
    """)
    curl = "curl -s -d {} ${ANTHROPIC_BASE_URL:-https://models.test}/v1/messages"
    script = f"node {tmp_path}/own.cjs; {curl}"
    _, recordings = recorded(tmp_path, "sh", "-c", script, STREAMDOCTOR_HOSTS="models.test")
    assert hosts_of(recordings) == ["models.test"] * 2


def test_python_with_no_probe_is_recorded_through_the_tunnel(tmp_path):
    source = "import httpx; httpx.post('https://api.openai.com/v1/chat/completions', json={})"
    _, recordings = recorded(tmp_path, sys.executable, "-c", source, options=["--no-probe"])
    assert hosts_of(recordings) == ["api.openai.com"]


def test_a_strict_match_lets_usage_go_unasked_only_if_it_was_recorded_at_openai():
    def matcher(host):
        body = '{"stream": true, "stream_options": {"include_usage": true}}'
        request = Request("POST", f"https://{host}/v1/chat/completions", {}, body)
        trace = Trace(body=tuple, request=request)
        return Matcher([Script(trace=trace, response=Response(), chunks=[])], "strict")

    sent = Incoming("POST", "/v1/chat/completions", [], b'{"stream": true}')
    assert not matcher("api.openai.com").choose(sent).changes
    with pytest.raises(Changed):
        matcher("models.test").choose(sent)


OWN_TLS = """
import os, ssl, subprocess, sys, httpx

tls = ssl.create_default_context()
tls.load_cert_chain(sys.argv[1])
print(httpx.post("https://mutual.test/v1/chat/completions", json={}, verify=tls).text)
"""


@needs_curl
def test_a_call_that_the_proxy_cannot_take_goes_through_unrecorded_with_a_note(tmp_path):
    (tmp_path / "app.py").write_text(OWN_TLS)
    certificate = tmp_path / "server.pem"
    distrustful = f"CURL_CA_BUNDLE={tmp_path}/ca.pem curl -s -d {{}} {URL}"
    script = (
        f"{sys.executable} {tmp_path}/app.py {certificate}; "
        f"curl -s -d {{}} --cert {certificate} https://mutual.test/v1/chat/completions; "
        f"{distrustful} || echo refused; {distrustful}"
    )
    done, recordings = recorded(tmp_path, "sh", "-c", script, STREAMDOCTOR_HOSTS="*.test")
    assert done.stdout.replace("data:", "").split() == ["[DONE]", "[DONE]", "refused", "[DONE]"]
    assert not recordings
    assert done.stderr.count("it asks for a client certificate") == 1
    assert "refused this run's certificate for models.test" in done.stderr


@needs_curl
def test_curl_with_an_authority_of_its_own_is_left_alone(tmp_path):
    curl = ["curl", "-s", "-d", "{}", "--cacert", tmp_path / "ca.pem", URL]
    done, _ = recorded(tmp_path, *curl, STREAMDOCTOR_HOSTS="models.test")
    assert "[DONE]" in done.stdout and "the command has --cacert" in done.stderr


@needs_curl
def test_the_tunnel_needs_its_login_and_no_key_is_on_disk_during_a_run_or_after(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    script = """
        for proxy in "$HTTPS_PROXY" "${HTTPS_PROXY#*@}" "streamdoctor:guess@${HTTPS_PROXY#*@}"; do
            curl -s -o /dev/null -w '%{http_connect} ' -x "$proxy" -d {} https://models.test/ping
        done
        curl -s -o /dev/null -w '%{http_code} ' -x "${HTTPS_PROXY#*@}" http://models.test/
        grep -rl 'PRIVATE KEY' "$TMPDIR"; stat -c %a "$TMPDIR"/*
    """
    variables = {"STREAMDOCTOR_HOSTS": "models.test", "TMPDIR": str(scratch)}
    done, _ = recorded(tmp_path, "sh", "-c", script, **variables)
    assert done.stdout.split() == ["200", "407", "407", "407", "700"]
    assert not list(scratch.iterdir())
