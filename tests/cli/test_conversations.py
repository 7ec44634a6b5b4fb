"""A service with a tool, which keeps a conversation at each path for as long as it lives."""

import sys

import pytest

from tests.sandbox.parts import needs_sandbox
from tests.web import found

pytestmark = [pytest.mark.slow, needs_sandbox]

SOURCE = """\
import json, os
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import urlopen

NOTE = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [{"type": "function", "function": {"name": "save", "parameters": NOTE}}]
histories = {}

def turn(history, send):
    body = json.dumps({"model": "m", "stream": True, "messages": history, "tools": TOOLS})
    text, calls = "", {}
    with urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode()) as response:
        for line in response:
            for choice in json.loads(line[5:])["choices"] if line.startswith(b"data: {") else ():
                if piece := choice["delta"].get("content"):
                    text += piece
                    send({"text": piece})
                for part in choice["delta"].get("tool_calls") or []:
                    function = {"name": "save", "arguments": ""}
                    new = {"id": part.get("id"), "type": "function", "function": function}
                    call = calls.setdefault(part["index"], new)
                    call["function"]["arguments"] += part["function"].get("arguments") or ""
    message = {"role": "assistant", "content": text}
    message |= {"tool_calls": list(calls.values())} if calls else {}
    notes = {call["id"]: json.loads(call["function"]["arguments"]) for call in calls.values()}
    history.append(message)
    for id, note in notes.items():
        history.append({"role": "tool", "tool_call_id": id, "content": note["text"]})
    return calls

class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["prompt"]
        history = histories.setdefault(self.path, [])
        history.append({"role": "user", "content": prompt})
        self.send_response(200)
        self.end_headers()
        send = lambda event: self.wfile.write(json.dumps(event).encode() + b"\\n")
        try:
            while turn(history, send):
                pass
            send({"done": True})
        except ValueError:
            send({"error": True})

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Chat).serve_forever()
"""


@pytest.fixture
def check(cli, tmp_path):
    def check(scenarios, *edits, path="/chat"):
        source = SOURCE
        for old, new in edits:
            source = source.replace(old, new)
        (tmp_path / "server.py").write_text(source)
        options = "--json", f"--scenario={scenarios}", f"--through={path}"
        return cli("check", *options, "--", sys.executable, tmp_path / "server.py")

    return check


def test_an_answer_is_not_mistaken_for_that_of_an_earlier_scenario(check):
    assert found(check("plain,single-call,interleaved,length-in-call")) == set()


@pytest.mark.parametrize("path", ["/chat", "/chats/{marker}"])
def test_a_call_that_is_stored_though_it_broke_off_spoils_the_next_question(check, path):
    stores_first = (
        ("    history.append(message)\n", ""),
        ("    notes = {", "    history.append(message)\n    notes = {"),
    )
    ran = check("length-in-call,eof", *stores_first, path=path)
    assert {fault for fault, rule in found(ran) if rule == "request-invalid"} == {"length-in-call"}
    assert "the next question would be refused" in ran.out


def test_a_services_finding_names_its_suspect(check):
    ran = check("plain", ('part["index"]', "0"))
    suspects = [each for finding in ran.records("finding") for each in finding["suspects"]]
    assert suspects[0]["source"].startswith('call["function"]["arguments"] +=')
