"""Writes each synthetic sample that is missing: `python samples/synthesize.py`.

No provider is called. A sample that exists is left alone, since the manual quotes from it.
"""

import json
import random
import re
from pathlib import Path

import streamdoctor
from streamdoctor.dialects.openai_chat import DIALECT as CHAT
from streamdoctor.dialects.openai_responses import DIALECT as RESPONSES
from streamdoctor.framing import sse
from streamdoctor.model.answer import Answer, Failure, Part, Tokens
from streamdoctor.model.trace import Chunks, End, Request, Response, Trace, held
from streamdoctor.storage import recording

FOLDER = Path(__file__).parent
MODEL = "demo-model"
PROGRAM = "import os\nimport sys\n\nprint(os.cpu_count(), sys.platform)"
ANSWER = "High tide at Oban is at 6:42 this evening, and the ferry leaves twenty minutes later."


def tokens(text):
    """Cut as a tokenizer would: a word with the space before it, a line end, or a mark."""
    return tuple(re.findall(r" ?\w+| ?[^\w\s]+|\s+", text))


def part(kind, deltas):
    return Part(kind, "").with_deltas(deltas)


def written(dialect, *parts, **ending):
    usage = Tokens(1, sum(len(each.deltas) for each in parts))
    return dialect.encode(dialect.writer.fit(Answer(parts, usage=usage, model=MODEL, **ending)))


def failing_quietly(*parts):
    """With no `error` event before `response.failed`, OpenAI's SDK raises nothing."""
    failure = Failure("server_error", "The server had an error.")
    *events, (_, error), (name, failed) = written(RESPONSES, *parts, failure=failure)
    return [*events, (name, failed | {"sequence_number": error["sequence_number"]})]


def record(name, path, prompt, events, how="complete"):
    if (FOLDER / name).exists():
        return
    pace, clock, times = random.Random(name), 0.31, []
    data = [sse.encode(n, v if isinstance(v, bytes) else json.dumps(v).encode()) for n, v in events]
    for _ in data:
        clock += pace.uniform(0.008, 0.04)
        times.append(clock)
    asked = (
        {"messages": [{"role": "user", "content": prompt}]} if "chat" in path else {"input": prompt}
    )
    body = json.dumps({"model": MODEL, **asked, "stream": True})
    trace = Trace(
        body=held(Chunks(data, times), End(how, clock + 0.002)),
        request=Request(
            "POST", f"https://llm.example{path}", {"content-type": "application/json"}, body
        ),
        response=Response(200, {"content-type": "text/event-stream; charset=utf-8"}, 0.29),
    )
    recording.save(trace, FOLDER / name, overwrite=False)


def langflow(*deltas):
    head = {"id": "7c1f", "object": "response.chunk", "model": "tides"}
    for delta in deltas[:-1]:
        yield "", {**head, "delta": {"content": delta}, "status": None, "finish_reason": None}
    yield (
        "",
        {**head, "delta": {"content": deltas[-1]}, "status": "failed", "finish_reason": "error"},
    )
    yield "", sse.DONE


def abandon():
    log = FOLDER / "abandoned.watch.jsonl"
    if log.exists():
        return

    @streamdoctor.watch(path=log)
    def answer():
        yield from tokens(ANSWER)

    stream = answer()
    for _ in range(6):
        next(stream)
    stream.close()


def main():
    question = "When is high tide?"
    answer = written(CHAT, part("text", tokens(ANSWER)))
    record("chat.jsonl", "/v1/chat/completions", question, answer)

    cores = part("text", tokens("There are 8 cores."))
    coded = written(RESPONSES, part("code", tokens(PROGRAM)), cores)
    record("second-import.jsonl", "/v1/responses", "How many cores are there?", coded)

    blank = part("text", ('{"', "tide", '":', *["\n" + " " * 15] * 48))
    endless = written(CHAT, blank, finish=None)
    record("runaway.jsonl", "/v1/chat/completions", "Answer in JSON.", endless, "client-left")

    failed = failing_quietly(part("text", tokens(ANSWER)[:5]))
    record("response-failed.jsonl", "/v1/responses", question, failed)

    flow = langflow(*tokens(ANSWER)[:4], " The tide table could not be read.")
    record("langflow-error.jsonl", "/api/v1/responses", question, flow)
    abandon()


if __name__ == "__main__":
    main()
