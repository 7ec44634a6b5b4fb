"""An agent whose one tool does what a test says, and the kinds of machine that it runs on."""

import json
import shutil
import socket
import subprocess
import sys
import textwrap
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from streamdoctor.subjects.containment import why_no_sandbox
from tests.conftest import Ran
from tests.net.parts import CLI, environment

needs_sandbox = pytest.mark.skipif(bool(why_no_sandbox()), reason="this system allows no sandbox")
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")

# Each goes before a command. In the first, the user has an id other than 0 and no capability.
ORDINARY_USER = ("unshare", "--user", "--map-user=1000", "--map-group=1000")
USERS = pytest.mark.parametrize("user", [(), ORDINARY_USER], ids=["as-it-is", "ordinary"])
SERVICE = Path(__file__).parents[1] / "service.py"
_FORBID = 'for n in user mnt; do echo 0 > /proc/sys/user/max_${n}_namespaces; done; exec "$@"'
NO_NAMESPACES = () if why_no_sandbox() else ("unshare", "-Ur", "sh", "-c", _FORBID, "sh")
# Enough of them that all but the first are forked.
SCENARIOS = "--scenario=plain,text-beside-call,whole-calls"

CLIENT = """\
import json, os, sys
from urllib.request import urlopen

def ask(messages, base=None, **more):
    url = (base or os.environ["OPENAI_BASE_URL"]) + "/chat/completions"
    body = json.dumps({"model": "m", "stream": True, "messages": messages, **more}).encode()
    with urlopen(url, body, timeout=9) as reply:
        chunks = [json.loads(line[5:]) for line in reply if line.startswith(b"data: {")]
    return [choice["delta"] for chunk in chunks for choice in chunk["choices"]]

def say(base=None):
    deltas = ask([{"role": "user", "content": "hi"}], base)
    return "".join(delta.get("content") or "" for delta in deltas)

def chat():
    # It shows the answer in its next request, and prints nothing.
    hi = {"role": "user", "content": "hi"}
    ask([hi, {"role": "assistant", "content": say()}, hi])
"""
_AGENT = """
schema = {"type": "object", "properties": {"what": {"type": "string"}}, "required": ["what"]}
tools = [{"type": "function", "function": {"name": "act", "parameters": schema}}]
deltas = ask([{"role": "user", "content": "hi"}], tools=tools)
pieces = [piece for delta in deltas for piece in delta.get("tool_calls") or []]
print("".join(delta.get("content") or "" for delta in deltas))
if pieces:
    act(**json.loads("".join(p["function"]["arguments"] for p in pieces if p["index"] == 0)))
"""
NODE_CLIENT = """\
const body = JSON.stringify({ model: "m", stream: true, messages: [] });
const base = process.argv[2] ?? process.env.OPENAI_BASE_URL;
const reply = await (await fetch(`${base}/chat/completions`, { method: "POST", body })).text();
const chunks = reply.split("\\n").filter((line) => line.startsWith("data: {"));
console.log(chunks.map((line) => JSON.parse(line.slice(5)).choices[0].delta.content).join(""));
"""
CURL = """curl -sSN {}/chat/completions -d '{{"model": "m", "stream": true, "messages": []}}'"""


def script(folder, source):
    """Returns the command. The source may call `say`."""
    (folder / "app.py").write_text(CLIENT + textwrap.dedent(source))
    return "--", sys.executable, "app.py"


def agent(folder, tool):
    """`tool` is the body of its tool `act(what)`."""
    body = textwrap.indent(textwrap.dedent(tool), "    ")
    return script(folder, f"def act(what):\n{body}\n{_AGENT}")


def run(folder, *arguments, on=(), **variables):
    """Runs streamdoctor in a home and with a temporary folder of the test's own."""
    (folder / "tmp").mkdir(exist_ok=True)
    environ = environment(HOME=str(folder), TMPDIR=str(folder / "tmp")) | variables
    command = [*on, *CLI, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder, env=environ, input="", capture_output=True, text=True, timeout=120
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


def outputs(ran):
    """The last line that each run printed."""
    assert ran.code == 0, ran.out + ran.err
    return [result["output"].splitlines()[-1] for result in ran.records("result")]


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@contextmanager
def server(unix_path=None):
    """A real server that greets each client. Yields its port, and a list with one item for each."""
    if unix_path:
        listener = socket.create_server(str(unix_path), family=socket.AF_UNIX)
    else:
        listener = socket.create_server(("127.0.0.1", 0))
    clients = []

    def greet():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    clients.append(client)
                    client.sendall(b"real")

    threading.Thread(target=greet, daemon=True).start()
    with listener:
        yield (None if unix_path else listener.getsockname()[1]), clients
        with suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)


def as_argument(text):
    return "--tool=act=" + json.dumps({"what": text})
