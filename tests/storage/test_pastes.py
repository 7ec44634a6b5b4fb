"""A damaged paste gives the clean answer, or a refusal that names a line."""

import json
import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdoctor.model.errors import NotAStream, UnreadablePaste
from streamdoctor.runner.streams import readings
from streamdoctor.storage.sources import Source
from tests import builders as b

DELTAS = ("Hello  ", "thére, a", " data: {x} ", "wide\nworld")
BODIES = {
    name: body.decode()
    for name, body in b.every_dialect(*DELTAS).items()
    if name in ("openai-chat", "openai-responses", "anthropic", "ollama", "cohere")
}
BODIES["dump"] = b.ndjson(*b.chat_events(*DELTAS)[:-1]).decode()
BODIES["dicts"] = "".join(f"{chunk}\n" for chunk in b.chat_events(*DELTAS)[:-1])
CHAT = BODIES["openai-chat"]


def reading_of(text, name="paste.txt", named=True):
    data = text.encode("utf-8", "surrogateescape")
    (reading,) = readings(Source(name, name, named, piped=data))
    return reading


def each_line(change, every=1):
    def changed(text):
        lines = enumerate(text.splitlines())
        return "".join((line if n % every else change(line)) + "\n" for n, line in lines)

    return changed


def prefixed(prefix, every=1):
    return each_line(lambda line: prefix + line, every)


def pieces(text, size):
    data = text.encode("utf-8", "surrogateescape")
    return [data[at : at + size] for at in range(0, len(data), size)]


def folded(width):
    return each_line(lambda line: b"\n".join(pieces(line, width)).decode(errors="surrogateescape"))


def word_wrapped(width):
    return each_line(lambda line: textwrap.fill(line, width))


MENDED = {
    "level": prefixed("INFO "),
    "level on some": prefixed("INFO ", every=3),
    "logging": prefixed("2026-01-02 10:00:00,123 - app - DEBUG - got: "),
    "compose": prefixed("api-1  | "),
    "kubectl": prefixed("[pod/api-7d/api] 2026-01-02T10:00:00.1Z "),
    "colour": prefixed("\x1b[32mINFO\x1b[0m: "),
    "indent": prefixed("    "),
    "quote": prefixed("> "),
    "fence": lambda text: f"```text\n{text}```\n",
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: prefixed("INFO ")(text).replace("\n", "\r"),
    "lines as bytes": each_line(lambda line: repr(line.encode(errors="surrogateescape"))),
    "reads as bytes": lambda text: "".join(f"read {piece!r}\n" for piece in pieces(text, 70)),
    "fold": folded(80),
}


@pytest.mark.parametrize("damage", MENDED)
def test_a_paste_gives_the_clean_answer(damage):
    for name, body in BODIES.items():
        reading = reading_of(MENDED[damage](body))
        assert reading.answer == reading_of(body).answer, name
        assert reading.answer.joined("text") == "".join(DELTAS), name
        assert b.rules(reading.trace) == ({"paste-mended"} if damage == "fold" else set()), name


@given(
    st.sampled_from(sorted(BODIES)),
    st.lists(
        st.sampled_from(list(MENDED.values()))
        | st.integers(40, 200).map(folded)
        | st.integers(40, 100).map(word_wrapped),
        min_size=1,
        max_size=2,
    ),
)
def test_any_damage_gives_the_clean_answer_or_names_a_line(name, damages):
    text = BODIES[name]
    for damage in damages:
        text = damage(text)
    try:
        reading = reading_of(text)
    except UnreadablePaste as error:
        assert re.search(r"line \d+", str(error))
    else:
        found = b.findings(reading.trace)
        rules = {finding.rule for finding in found}
        assert reading.outcome == "completed"
        text, clean = reading.answer.joined("text"), "".join(DELTAS)
        if any("a space at a break" in finding.message for finding in found):
            text, clean = text.replace(" ", ""), clean.replace(" ", "")
            rules.discard("final-snapshot-mismatch")
        assert rules <= {"paste-mended"}
        assert text == clean


def test_lines_with_no_event_are_listed():
    log = 'INFO:httpx:HTTP Request: POST http://h/v1 "HTTP/1.1 200 OK"\n'
    log += "DEBUG:openai:Request options: {'method': 'post', 'json_data': {'model': 'm'}}\n"
    for body in (CHAT, prefixed("INFO ")(CHAT)):
        (finding,) = b.findings(reading_of(log + body).trace)
        assert (finding.rule, finding.severity) == ("paste-mended", "info")
        assert finding.message.endswith("not read: 1, 2")


def test_a_finding_is_at_its_line_of_the_paste():
    body = b.sse(b.chunk("a"), {"error": {"message": "boom"}}).decode()
    (finding,) = b.findings(reading_of("```\n" + prefixed("INFO ")(body)).trace)
    assert (finding.rule, finding.line) == ("in-band-error", 4)


def test_the_body_of_curls_output_is_mended_too():
    head = "HTTP/1.1 200 OK\ncontent-type: text/event-stream\n\n"
    assert reading_of(head + folded(80)(CHAT)).answer == reading_of(CHAT).answer
    with pytest.raises(UnreadablePaste, match="line 4 "):
        reading_of(head + word_wrapped(60)(b.chat("a").decode()))


def test_a_line_that_a_log_cut_short_is_refused():
    lines = prefixed("INFO ")(CHAT).splitlines()
    lines[2] = lines[2][:90] + "..."
    with pytest.raises(UnreadablePaste, match="line 3 holds only a part of an event"):
        reading_of("\n".join(lines))


def test_lines_that_were_wrapped_at_spaces_are_refused_as_that():
    with pytest.raises(UnreadablePaste, match="wrapped: line 1 "):
        reading_of(word_wrapped(60)(b.chat("a b c").decode()))


def test_a_servers_raw_newline_is_not_mended_as_a_wrap():
    reading = reading_of(CHAT.replace("wide\\n", "wide\n"))
    assert "event-not-json" in b.rules(reading.trace)


def test_a_readme_in_a_folder_is_no_stream_for_quoting_one():
    with pytest.raises(NotAStream):
        reading_of("# Streams\n\n" + prefixed("    ")(CHAT), "README.md", named=False)


def test_a_recording_is_never_mended():
    body = CHAT.replace("\ndata:", "\nINFO data:", 2).encode()
    assert "event-outside-data" in b.rules(b.trace([(0.1, body)], has_boundaries=True))


def test_json_lines_may_end_in_cr_alone():
    for name in ("ollama", "dump"):
        reading = reading_of(BODIES[name].replace("\n", "\r"))
        assert reading.answer == reading_of(BODIES[name]).answer
        assert b.rules(reading.trace) == set()


@pytest.mark.parametrize("spell", [json.dumps, repr], ids=["json", "python"])
def test_a_chunk_may_be_followed_by_the_next_on_its_line(spell):
    text = "".join(f"INFO data: {spell(chunk)} " for chunk in b.chat_events(*DELTAS)[:-1])
    assert reading_of(text).answer.joined("text") == "".join(DELTAS)
