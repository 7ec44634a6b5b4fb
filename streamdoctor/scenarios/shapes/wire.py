"""The same events in other bytes, or in other reads."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import replace

from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.trace import Script
from streamdoctor.scenarios.shapes.chat import chunks, vendors
from streamdoctor.scenarios.shapes.evidence import ANY_NETWORK, ANY_SSE_SERVER, GITHUB
from streamdoctor.scenarios.shapes.shape import Evidence, shape

# Gemini's SDK reads only the SSE that Gemini sends, and so may any other client of it.
_SSE = ("openai-chat", "openai-responses", "anthropic", "cohere")


def _reads(script: Script) -> list[bytes]:
    return [data for _, data in script.chunks]


def _sending(script: Script, reads: Iterable[bytes]) -> Script:
    return replace(script, chunks=[(None, data) for data in reads])


@shape(ANY_NETWORK, stage="edit_bytes")
def one_read(script: Script, dialect: Dialect) -> Script:
    """The whole body comes in one read."""
    return _sending(script, [b"".join(_reads(script))])


@shape(
    ANY_SSE_SERVER._replace(url=f"{GITHUB}/openai/openai-python/pull/3819"),
    dialects=("openai-responses", "anthropic", "cohere"),
    stage="edit_bytes",
)
def bom(script: Script, dialect: Dialect) -> Script:
    """The body opens with a byte order mark, which must not hide the first event."""
    first, *rest = _reads(script)
    return _sending(script, [codecs.BOM_UTF8 + first, *rest])


# A chat stream's first event says nothing, so to lose it would not show.
bom_in_chat = replace(bom, dialects=("openai-chat",), edit_events=chunks.content_first.edit_events)


@shape(
    ANY_SSE_SERVER._replace(url=f"{GITHUB}/openai/openai-python/issues/2722"),
    dialects=_SSE,
    stage="edit_bytes",
)
def retry_block(script: Script, dialect: Dialect) -> Script:
    """The body opens with a block that has a `retry` field and no data."""
    return _sending(script, [b"retry: 2000\n\n", *_reads(script)])


@shape(vendors.OPENROUTER, dialects=_SSE, stage="edit_bytes")
def comments(script: Script, dialect: Dialect) -> Script:
    """A comment comes before each event, to keep the connection alive."""
    return _sending(script, (b": PROCESSING\n\n" + event for event in _reads(script)))


@shape(ANY_SSE_SERVER, dialects=_SSE, stage="edit_bytes")
def crlf(script: Script, dialect: Dialect) -> Script:
    """Lines end with CRLF, so no two line feeds are adjacent."""
    return _sending(script, (re.sub(rb"\r?\n", b"\r\n", event) for event in _reads(script)))


@shape(ANY_SSE_SERVER, dialects=_SSE, stage="edit_bytes")
def no_space(script: Script, dialect: Dialect) -> Script:
    """No space follows the colon of `data:` or `event:`."""
    field = re.compile(rb"^(data|event): ", re.MULTILINE)
    return _sending(script, (field.sub(rb"\1:", event) for event in _reads(script)))


@shape(ANY_SSE_SERVER, dialects=_SSE, stage="edit_bytes")
def multi_line_data(script: Script, dialect: Dialect) -> Script:
    """Each event's JSON is spread over two `data` lines."""
    opening = re.compile(rb"^data: ?\{", re.MULTILINE)
    return _sending(script, (opening.sub(b"data: {\ndata: ", event) for event in _reads(script)))


@shape(ANY_SSE_SERVER, dialects=_SSE, stage="edit_bytes")
def id_fields(script: Script, dialect: Dialect) -> Script:
    """Each event starts with an `id` field."""
    reads = _reads(script)
    if reads[0].startswith(codecs.BOM_UTF8):
        raise DoesNotApply("nothing may come before a byte order mark")
    return _sending(script, (b"id: %d\n%b" % each for each in enumerate(reads, 1)))


# In other dialects the last event matters, and a reader of SSE is right to drop it.
@shape(
    Evidence("some servers", f"{GITHUB}/Osmantic/ODS/pull/5652"),
    dialects=("openai-chat", "ollama"),
    stage="edit_bytes",
)
def no_final_newline(script: Script, dialect: Dialect) -> Script:
    """The body ends with its last event's data, and no line ending or blank line follows."""
    *before, last = _reads(script)
    return _sending(script, [*before, last.rstrip(b"\r\n")])


@shape(
    Evidence(
        "OpenAI and Bedrock, which pad their events",
        f"{GITHUB}/pydantic/pydantic-ai/blob/4fda38988f"
        "/tests/cassettes/test_temporal/test_complex_agent_run.yaml",
        ("openai-chat", "openai-responses", "bedrock-converse"),
    )
)
def unknown_fields(events: list[WireEvent]) -> list[WireEvent]:
    """Every event has a field that no client knows."""
    for number, (_, value) in enumerate(events):
        if isinstance(value, dict):
            value["padding"] = "Xq7ZkP2vRw9"[: number * 5 % 12]
    return events
