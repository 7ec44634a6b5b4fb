"""A small agent, and `check` run on it with a fault put in."""

import sys

from streamdoctor.model.settings import Bounds
from streamdoctor.runner.checking import Check
from streamdoctor.subjects.program import Program
from tests.programs import Replayed

# It uses no HTTP library, so that it starts quickly.
SOURCE = """\
import json, os, socket, sys
HOST, PORT = os.environ["OPENAI_BASE_URL"].split("/")[2].split(":")
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]

def chunks(request):
    body = json.dumps({"model": "m", "stream": True, **request}).encode()
    with socket.create_connection((HOST, PORT)) as server:
        head = f"POST /v1/chat/completions HTTP/1.0\\r\\ncontent-length: {len(body)}\\r\\n\\r\\n"
        server.sendall(head.encode() + body)
        reply = server.makefile("rb").read().partition(b"\\r\\n\\r\\n")[2]
    lines = reply.decode("utf-8-sig").split("\\n")[:-1]
    return [json.loads(line[5:]) for line in lines if line.startswith("data:") and "{" in line]

def turn(messages):
    text, reasoning, calls, usage, finish = "", "", [], None, None
    request = {"messages": messages, "tools": TOOLS, "stream_options": {"include_usage": True}}
    for chunk in chunks(request):
        usage = chunk.get("usage") or usage
        for choice in chunk.get("choices") or []:
            delta = choice.get("delta") or {}
            finish = choice.get("finish_reason") or finish
            text += delta.get("content") or ""
            reasoning += delta.get("reasoning_content") or ""
            for piece in delta.get("tool_calls") or []:
                if piece.get("id"):
                    function = piece["function"] | {"arguments": ""}
                    calls.append({"id": piece["id"], "type": "function", "function": function})
                calls[-1]["function"]["arguments"] += piece["function"].get("arguments") or ""
    if not finish:
        sys.exit("the answer is not whole")
    return text, reasoning, calls, usage, finish

messages = [{"role": "user", "content": "Weather?"}]
text, reasoning, calls, usage, finish = turn(messages)
if calls:
    messages.append({"role": "assistant", "content": text, "tool_calls": calls})
    for call in calls:
        result = "sunny in " + call["function"]["arguments"]
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    text, reasoning, _, usage, finish = turn(messages)
print(text)
"""


def write_agent(folder, *edits):
    """Each edit is a piece of the source, and what takes its place."""
    source = SOURCE
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    (folder / "agent.py").write_text(source)
    return sys.executable, "-S", str(folder / "agent.py")


def check(folder, scenarios, *edits, **options):
    program = Program(command=write_agent(folder, *edits), bounds=Bounds(stall_seconds=0.2))
    job = Check(program=program, scenarios=tuple(scenarios.split()), **options)
    return Replayed(list(job.records()))


def found(checked):
    """What was found about the answer. No probe watches this agent, which is said each time."""
    assert checked.results and not checked.problems
    findings = (each for each in checked.findings if not each.message.startswith("leaks:"))
    return [(each.fault, each.rule, each.severity) for each in findings]
