"""Writes the synthetic samples: `python samples/synthesize.py`. No provider is called."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import streamdoctor
from streamdoctor.dialects.encoders import Draft, DraftPart, chat, responses
from streamdoctor.framing import sse
from streamdoctor.model.trace import Chunks, End, Request, Response, Trace, held
from streamdoctor.storage import recording

FOLDER = Path(__file__).parent
MODEL = "demo-model"
PROGRAM = "import os\nimport sys\n\nprint(os.cpu_count(), sys.platform)"
ANSWER = "High tide at Oban is at 6:42 this evening, and the ferry leaves twenty minutes later."


def tokens(text):
    """Cut as a tokenizer would: a word with the space before it, a line end, or a mark."""
    return tuple(re.findall(r" ?\w+| ?[^\w\s]+|\s+", text))


def record(name, path, prompt, events, how="complete"):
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
    recording.save(trace, FOLDER / name, overwrite=True)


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
    log.unlink(missing_ok=True)

    @streamdoctor.watch(path=log)
    def answer():
        yield from tokens(ANSWER)

    stream = answer()
    for _ in range(6):
        next(stream)
    stream.close()


def main():
    question = "When is high tide?"
    answer = Draft((DraftPart("text", tokens(ANSWER)),), model=MODEL)
    record("chat.jsonl", "/v1/chat/completions", question, chat(answer))

    parts = (DraftPart("code", tokens(PROGRAM)), DraftPart("text", tokens("There are 8 cores.")))
    coded = responses(replace(answer, parts=parts))
    record("second-import.jsonl", "/v1/responses", "How many cores are there?", coded)

    blank = DraftPart("text", ('{"', "tide", '":', *["\n" + " " * 15] * 48))
    endless = chat(Draft((blank,), "truncated", MODEL))
    record("runaway.jsonl", "/v1/chat/completions", "Answer in JSON.", endless, "client-left")

    begun = Draft((DraftPart("text", tokens(ANSWER)[:5]),), "failed", MODEL)
    record("response-failed.jsonl", "/v1/responses", question, responses(begun))

    flow = langflow(*tokens(ANSWER)[:4], " The tide table could not be read.")
    record("langflow-error.jsonl", "/api/v1/responses", question, flow)
    abandon()


if __name__ == "__main__":
    main()
