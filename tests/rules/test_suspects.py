"""A finding names the line that spoilt a value, or else no line."""

import json
import sys

import pytest

from streamdoctor.runner.checking import Check
from streamdoctor.subjects.program import Program
from tests.programs import Replayed

pytestmark = pytest.mark.slow

AGENT = """\
import json, os, sys
from urllib.request import urlopen
from vendor import Reader

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]

def opened(messages):
    body = {"model": "m", "stream": True, "messages": messages, "tools": TOOLS}
    body["stream_options"] = {"include_usage": True}
    return urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json.dumps(body).encode())

def turn(messages):
    text, calls, written, finish = "", {}, 0, None
    for chunk in Reader(opened(messages)):
        if chunk.get("usage"):
            written = chunk["usage"]["completion_tokens"]
        for choice in chunk["choices"]:
            delta = choice["delta"]
            finish = choice["finish_reason"] or finish
            if piece := delta.get("content"):
                text += piece
            for part in delta.get("tool_calls") or []:
                new = {"id": part.get("id"), "function": {"name": "weather", "arguments": ""}}
                call = calls.setdefault(part["index"], new | {"type": "function"})
                call["function"]["arguments"] += part["function"].get("arguments") or ""
    if not finish:
        sys.exit("the answer is not whole")
    return text, list(calls.values()), written

messages = [{"role": "user", "content": "Weather?"}]
text, calls, written = turn(messages)
if calls:
    messages.append({"role": "assistant", "content": text, "tool_calls": calls})
    for call in calls:
        city = json.loads(call["function"]["arguments"])["city"]
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": city})
    text, _, written = turn(messages)
print(text)
print(written, "output tokens")
"""
VENDOR = """\
import json

class Reader:
    def __init__(self, response):
        self.response = response
        self.count = 0

    def __iter__(self):
        with self.response:
            for line in self.response:
                if line.startswith(b"data: {"):
                    self.count += 1
                    yield json.loads(line[5:])
"""
APPEND = "text += piece"


@pytest.fixture
def check(tmp_path, monkeypatch):
    (packages := tmp_path / "lib/site-packages").mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", str(packages))
    monkeypatch.chdir(tmp_path)

    def check(scenario, old, new):
        assert old in AGENT + VENDOR
        (tmp_path / "agent.py").write_text(AGENT.replace(old, new))
        (packages / "vendor.py").write_text(VENDOR.replace(old, new))
        job = Check(program=Program(command=(sys.executable, "agent.py")), scenarios=(scenario,))
        return [each for each in Replayed(list(job.records())).findings if not each.is_gap]

    return check


@pytest.mark.parametrize(
    "scenario, old, new, source, why",
    [
        # The crash is ten lines below the join.
        ("plain", 'part["index"]', "0", 'call["function"]["arguments"] +=', "joined"),
        ("plain", APPEND, "text = piece", "text = piece", "replaced"),
        ("plain", APPEND, "text += piece.strip()", "text += piece.strip()", "first made"),
        ("usage-running", "written = chunk", "written += chunk", "written += chunk", "added"),
        (
            "delta-repeated",
            APPEND,
            f"if not text.endswith(piece):\n{' ' * 20}{APPEND}",
            "if not text.endswith",
            "skipped",
        ),
        (
            "finish-on-content",
            "            if piece :=",
            "            if finish == 'stop':\n                break\n            if piece :=",
            "if finish ==",
            "skipped",
        ),
        (
            "emoji",
            "print(text)",
            "if not text.isascii():\n    text = ''\nprint(text)",
            "text = ''",
            "ran, and does not",
        ),
        ("plain", "self.count = 0", "pass", "def __init__", "left out"),
        ("plain", "self.count += 1", "self.count += ''", "self.count +=", "raised the TypeError"),
        ("plain", 'b"data: {"', 'b"date: {"', "for line in", "was among"),
        (
            "blank-lines",
            'if piece := delta.get("content"):',
            'piece = delta.get("content") or ""\n            if piece.strip():',
            "if piece.strip",
            "skipped",
        ),
    ],
)
def test_the_likeliest_suspect_is_the_line_at_fault(check, scenario, old, new, source, why):
    first = next(each for each in check(scenario, old, new) if each.suspects).suspects[0]
    assert first.source.startswith(source) and first.why.startswith(why)
    assert first.file in ("agent.py", "vendor.py")


@pytest.mark.parametrize(
    "scenario, old, new",
    [
        # Nothing went wrong with a value, and the finding has this line already.
        ("plain", "print(text)", "print(text / 2)"),
        # The line that parses is not the one that spoilt the text.
        ("plain", "json.loads(line[5:])", "json.loads(line[7:])"),
        # No line that would have kept the value is left.
        ("finish-on-content", APPEND, "text += '' if finish else piece"),
    ],
)
def test_weak_evidence_names_no_line(check, scenario, old, new):
    findings = check(scenario, old, new)
    assert findings and not any(each.suspects for each in findings)


def test_a_suspect_is_in_every_report_with_no_key_and_the_page_has_no_prompt(check, cli, tmp_path):
    key = "sk-" + "a1B2" * 8
    check("plain", APPEND, f"text = piece  # {key} 'my secret plan'")
    reports = "--report=html=page.html", "--report=jsonl=lines.jsonl", "--report=sarif=found.sarif"
    ran = cli("check", "--scenario=plain", *reports, "--", sys.executable, "agent.py")
    page, lines, sarif = (tmp_path / each.rpartition("=")[2] for each in reports)
    assert "= suspect: agent.py:22 in turn" in ran.out and "agent.py:22" in sarif.read_text()
    records = map(json.loads, lines.read_text().splitlines())
    assert [each["line"] for record in records for each in record.get("suspects", ())] == [22]
    assert "with the next piece" in page.read_text() and "secret plan" not in page.read_text()
    assert not any(
        key in text for text in (ran.out, *(f.read_text() for f in (page, lines, sarif)))
    )
