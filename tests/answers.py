"""Answers of every sort, their bytes in a dialect, and a loopback server for SDKs."""

import json
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from threading import Thread

from hypothesis import strategies as st

from streamdoctor.decoding.reading import Reading
from streamdoctor.model.answer import Answer, Failure, Part, Tokens
from tests import builders as b

AWKWARD = (
    *("\n", "\n\n", "\r\n", "\r", " ", "data: ", "event: error", "[DONE]", ": ping", "null"),
    *("\u2028", "\x85", "\ufeff", "\x00", "🌊", "👩‍🔬", "é", '"', "\\", "{}", "import", "the"),
)
CONTENT_TYPES = {
    "sse": "text/event-stream",
    "ndjson": "application/x-ndjson",
    "eventstream": "application/vnd.amazon.eventstream",
}

pieces = st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=4)
texts = st.lists(pieces, min_size=1, max_size=6).map("".join)
names = st.sampled_from(["get_tide", "search", "f"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-999, 999) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=2),
    max_leaves=4,
)
# With and without spaces and escapes, and now and then broken off.
whole_arguments = st.builds(
    json.dumps,
    st.dictionaries(names, values, max_size=3),
    ensure_ascii=st.booleans(),
    separators=st.sampled_from([(",", ":"), (", ", ": ")]),
)
arguments = st.one_of(*[whole_arguments] * 5, whole_arguments.map(lambda text: text[:-1]))
signatures = st.none() | st.sampled_from(["c2VhbA==", "RXFvQkNrZ0lBUkFC"])


@st.composite
def parts(draw, number):
    kind = draw(
        st.sampled_from(["text", "call"] * 2 + ["reasoning", "refusal", "code", "server-call"])
    )
    if kind in ("call", "server-call"):
        id = draw(st.sampled_from([f"call_{number}", f"call_{number}", None]))
        part = Part(kind, draw(arguments), id, draw(names))
    elif kind == "reasoning":
        part = Part(kind, draw(texts | st.just("")), signature=draw(signatures))
    else:
        part = Part(kind, draw(texts))
    cuts = draw(st.sets(st.integers(0, len(part.value)), max_size=5))
    bounds = pairwise(sorted({0, *cuts, len(part.value)}))
    return part.with_deltas(part.value[start:end] for start, end in bounds)


@st.composite
def tokens(draw):
    cached, reasoning, read, written = (draw(st.integers(0, 5000)) for _ in range(4))
    return Tokens(read + cached, written + reasoning, cached, reasoning)


failures = st.builds(Failure, st.sampled_from([None, "server_error", "overloaded_error"]), texts)


@st.composite
def finished_answers(draw):
    """Answers that an unstreamed reply could give."""
    return Answer(
        parts=tuple(draw(parts(number)) for number in range(draw(st.integers(0, 5)))),
        finish=draw(st.sampled_from(["stop", "stop", "length", "filter"])),
        usage=draw(st.none() | tokens()),
        id=draw(st.sampled_from([None, "reply_7"])),
        model=draw(st.sampled_from([None, "demo-2026-01-01"])),
    )


def failed_answers():
    return st.builds(replace, finished_answers(), finish=st.none(), failure=failures)


def truncated_answers():
    return st.builds(replace, finished_answers(), finish=st.none())


def answers():
    """Any answer. A dialect's `fit` makes it one that the dialect can hold."""
    return st.one_of(finished_answers(), finished_answers(), failed_answers(), truncated_answers())


def body_of(dialect, answer):
    return b"".join(map(dialect.frame, dialect.encode(answer)))


def read(body):
    return Reading(b.trace(body))


class Canned(ThreadingHTTPServer):
    """Gives every POST the reply that it was last told to."""

    content_type, body = "", b""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server_port}"

    def stream(self, dialect, answer):
        self.content_type, self.body = CONTENT_TYPES[dialect.framing], body_of(dialect, answer)

    def document(self, dialect, answer):
        self.content_type = "application/json"
        self.body = json.dumps(dialect.writer.document(answer)).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(200)
        self.send_header("content-type", self.server.content_type)
        self.send_header("content-length", str(len(self.server.body)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *arguments):
        pass


@contextmanager
def canned():
    """A running `Canned`. Make it a fixture of the module, so that examples share it."""
    with Canned(("127.0.0.1", 0), _Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
