"""Each stream rule with a case that fires it alone, and a near miss that fires nothing like it."""

import pytest

from streamdoctor.dialects.registry import BY_NAME
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.settings import Settings
from streamdoctor.model.trace import End, Response
from streamdoctor.rules.catalogue import RULES, STREAM_RULES
from tests import builders as b
from tests.text_streams import events_saying

CHAT = b.chat_events("one ", "two")
RESPONSES = b.responses_events("one ", "two", kind="text")
THINKING = {"type": "thinking_delta", "thinking": "hm"}
CITATION = {"type": "citations_delta", "citation": {}}
ANTHROPIC = b.anthropic_events("one ", "two")
FRAMES = b.every_dialect("one")["bedrock-converse"]
FUNCTION = {"name": "f", "arguments": "{}"}
PING = {"type": "ping"}


def timed(events, times, **fields):
    pieces = [b.named(event) if event in ANTHROPIC else b.event(event) for event in events]
    return b.trace(list(zip(times, pieces, strict=True)), has_boundaries=True, **fields)


def paced(time_of):
    events = b.chat_events(*(f"w{n} " for n in range(30)))
    return timed(events, map(time_of, range(len(events))))


def flawed(anomaly):
    return b.trace(b.sse(*CHAT), end=End(anomalies=((anomaly, "said by the importer"),)))


def with_id(events, at, id):
    return b.named(*events[:at], {**events[at], "item_id": id}, *events[at + 1 :])


CASES = {
    "not-a-stream": (b"<html>Sign in</html>", b": only a comment\n\n" + b.sse(*CHAT)),
    "http-error": (
        b.trace(b"Bad Gateway", response=Response(502)),
        b.trace(b.sse(*CHAT), response=Response(201)),
    ),
    "in-band-error": (b.chat("a", finish="error"), b.sse(b.chunk("error", error=None), *CHAT)),
    "stream-truncated": (b.sse(*CHAT[:-2]), b.trace(b.sse(*CHAT[:-2]), end=End("client-left"))),
    "terminator-missing": (b.sse(*CHAT[:-1]), b.trace(b.sse(*CHAT[:-1]), end=End("client-left"))),
    "output-incomplete": (b.chat("a", finish="length"), b.chat("a", finish="stop")),
    "file-torn": (flawed(Anomaly.FILE_ENDS_EARLY), b.sse(*CHAT)),
    "chunk-count-mismatch": (flawed(Anomaly.CHUNKS_MISCOUNTED), b.sse(*CHAT)),
    "event-not-json": (b.sse(CHAT[0], '{"choices": [', *CHAT[1:]), b.sse(CHAT[0], "", *CHAT[1:])),
    "data-prefix-doubled": (b.sse(*CHAT).replace(b"data: ", b"data: data: "), b.chat("data: {")),
    "event-outside-data": (
        b.sse(CHAT[0], b" " + b.event(CHAT[1]), *CHAT[2:]),
        b.sse(CHAT[0], b"note: hello\n: " + b.event(CHAT[1]), *CHAT[1:]),
    ),
    "paste-mended": (flawed(Anomaly.PASTE_MENDED), b.sse(*CHAT)),
    "blank-line-missing": (
        b.named(*ANTHROPIC).replace(b"\n\n", b"\n"),
        b.named(*ANTHROPIC).rstrip(),
    ),
    "frame-corrupt": (FRAMES.replace(b"one", b"two"), FRAMES),
    "field-wrong-type": (
        b.chat({"content": 42}),
        b.chat("a", {"content": None, "tool_calls": None}),
    ),
    "oversized-event": (b.chat("x" * 66_000), b.chat("x" * 65_000)),
    "dialect-unknown": (b.sse({"tick": 1}), b.sse({"tick": 1, "choices": []}, *CHAT)),
    "content-after-finish": (
        b.sse(*CHAT[:-1], b.chunk("late", usage=CHAT[-2]["usage"]), b.DONE),
        b.sse(*CHAT[:-1], b.chunk("", usage=CHAT[-2]["usage"]), b.DONE),
    ),
    "finish-reason-unknown": (b.chat("a", finish="weary"), b.chat("a", finish="eos")),
    "delta-misplaced": (
        b.named(*ANTHROPIC[:3], {**ANTHROPIC[2], "delta": THINKING}, *ANTHROPIC[3:]),
        b.named(*ANTHROPIC[:3], {**ANTHROPIC[2], "delta": CITATION}, *ANTHROPIC[3:]),
    ),
    "index-missing": (
        b.responses("a").replace(b'"output_index"', b'"place"'),
        b.responses("a").replace(b'"content_index"', b'"place"'),
    ),
    "stream-restarted": (b.named(*ANTHROPIC[:3], *ANTHROPIC), b.sse(CHAT[0], *CHAT)),
    "delta-before-start": (b.named(ANTHROPIC[0], *ANTHROPIC[2:]), b.named(*RESPONSES)),
    "block-never-closed": (
        b.named(*ANTHROPIC[:4], *ANTHROPIC[5:]),
        b.named(*ANTHROPIC[:4], PING, *ANTHROPIC[4:]),
    ),
    "item-id-unstable": (with_id(RESPONSES, 2, "other"), with_id(RESPONSES, 2, "i1")),
    "final-snapshot-mismatch": (
        b.responses('{"a":1}', kind="call", final='{"a":2}'),
        b.responses('{"a":1}', kind="call", final='{"a": 1}'),
    ),
    "tool-index-invalid": (
        b.chat(b.call(1, "{}", id="x", name="f")),
        b.chat(b.call(0, "{}", id="x", name="f")),
    ),
    "tool-identity-repeated": (
        b.chat(b.call(0, "{", id="x", name="f"), b.call(0, "}", id="x", name="f")),
        b.chat(b.call(0, "{", id="x", name="f"), b.call(0, "}", id="", name="")),
    ),
    "field-missing": (
        b.sse(*CHAT[1:]),
        b.sse(b.chunk({"role": "assistant", "content": "a"}), *CHAT[1:]),
    ),
    "field-invalid": (
        b.sse(CHAT[0], CHAT[1] | {"object": "chunk"}, *CHAT[2:]),
        b.sse(b.chunk(object=""), *CHAT),
    ),
    "event-out-of-order": (
        b.named(*RESPONSES[1:]),
        b.named(RESPONSES[0], {"type": "keepalive"}, *RESPONSES[1:]),
    ),
    "event-name-wrong": (b.sse(*ANTHROPIC), b.named(*ANTHROPIC)),
    "character-split": (b.chat("\ud83d", "\ude00"), b.chat("\U0001f600")),
    "snapshot-as-delta": (
        b.chat("The", "The tide", "The tide turns"),
        b.chat("1", "10", "100", " men"),
    ),
    "runaway-output": (b.chat("a", *[" \n"] * 256), b.chat(" " * 511, "a", " " * 511)),
    "tool-arguments-invalid": (
        b.chat(b.call(0, '"a":1}', id="x", name="f")),
        b.chat(b.call(0, "", id="x", name="f")),
    ),
    "tool-identity-missing": (
        b.sse(
            b.chunk(
                {
                    "tool_calls": [{"index": 0, "type": "function", "function": FUNCTION}],
                    "role": "assistant",
                }
            ),
            *CHAT[-2:],
        ),
        b.chat({"function_call": FUNCTION}),
    ),
    "answer-empty": (
        b.chat({"reasoning_content": "It is nine."}, "\n"),
        b.chat({"images": [{"type": "image_url"}]}),
    ),
    "terminal-event-repeated": (
        b.named(*ANTHROPIC, ANTHROPIC[-1]),
        b.sse(*CHAT[:-1], *CHAT[-2:]),
    ),
    "tool-call-lost": (b.chat("<tool_call>", "{}"), b.chat("```\n<tool_call>{}\n```")),
    "stream-stalled": (timed(CHAT, [0, 1, 12, 12, 12]), timed(CHAT, [30, 31, 40, 41, 41])),
    "proxy-buffering": (paced(lambda n: 1 + n // 11), paced(lambda n: 1 + n * 0.02)),
}


def test_every_stream_rule_has_its_cases():
    assert set(CASES) == {rule.name for rule in STREAM_RULES}


@pytest.mark.parametrize("rule", CASES)
def test_it_fires_alone(rule):
    assert b.rules(CASES[rule][0]) - {"not-checked"} == {rule}


@pytest.mark.parametrize("rule", CASES)
def test_its_near_miss_is_silent(rule):
    assert b.rules(CASES[rule][1]) == set()


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_every_rule_says_what_fires_it_and_why(rule):
    title, _, why = rule.doc.partition("\n\n")
    assert title == rule.title and title.endswith("."), "one sentence should say what fires it"
    assert why, "a paragraph should say why it matters"


@pytest.mark.parametrize(
    ("body", "rule", "severity"),
    [
        (b.chat("caf?").replace(b"?", b"\xe9"), "character-split", "error"),
        (b.chat("\ud83d", "\ude00"), "character-split", "warning"),
        (b.sse(*CHAT[:2], "{}{}", *CHAT[2:]), "event-not-json", "warning"),
        (b.named(*ANTHROPIC, *ANTHROPIC), "stream-restarted", "warning"),
        (b.sse(*CHAT[:2], {**CHAT[0], "id": "c2"}, *CHAT[1:]), "stream-restarted", "error"),
        (b.chat("a", finish="tool_calls"), "tool-call-lost", "warning"),
        (b.trace(b.sse(*CHAT), end=End("cut")), "terminator-missing", "warning"),
        (b.trace(end=End("cut", detail="connection refused")), "stream-truncated", "error"),
        (b.sse(*CHAT, b.DONE), "terminal-event-repeated", "warning"),
        (b.chat("", finish="stop"), "answer-empty", "warning"),
        (b.chat(b.call(0, "{}", id="x")), "tool-identity-missing", "warning"),
        (
            b.chat(b.call(0, "{}", id="x", name="f"), b.call(1, "{}", id="x", name="g")),
            "tool-identity-missing",
            "warning",
        ),
        (
            timed(b.chat_events(*"abcd"), [8 + n / 1000 for n in range(7)]),
            "proxy-buffering",
            "warning",
        ),
        (b"", "not-a-stream", "error"),
        (b'{"error": {"message": "no"}}', "in-band-error", "error"),
    ],
)
def test_other_ways_to_fire(body, rule, severity):
    assert [(f.rule, f.severity) for f in b.findings(body)] == [(rule, severity)]


@pytest.mark.parametrize("rule", ["snapshot-as-delta", "character-split", "runaway-output"])
def test_a_rule_on_deltas_sees_across_the_blocks_of_a_long_file(rule):
    body = b": " + b"x" * 5000 + b"\n\n" + CASES[rule][0]
    assert b.findings(b.trace(*body.splitlines(keepends=True))) == b.findings(body) != []


def test_resent_arguments_are_reported_and_never_repaired():
    body = b.chat(b.call(0, '{"a"', id="x", name="f"), b.call(0, ":1}"), b.call(0, '{"a":1}'))
    assert b.rules(body) == {"snapshot-as-delta", "tool-arguments-invalid"}
    assert b.result(body).tool_calls[0].arguments == '{"a":1}{"a":1}'


def test_arguments_that_a_token_limit_cut_are_no_error():
    assert b.rules(b.chat(b.call(0, '{"a', id="x", name="f"), finish="length")) == {
        "output-incomplete"
    }


def test_a_restart_keeps_the_last_attempt_and_split_halves_are_joined():
    assert b.result(CASES["stream-restarted"][0]).text == "one two"
    assert b.result(CASES["character-split"][0]).text == "\U0001f600"


def test_repeats_fold_into_one_at_the_first_event_and_line():
    (finding,) = b.findings(b.chat("a", {"content": 1}, {"content": 2}, {"content": 3}))
    assert (finding.count, finding.event, finding.line) == (3, 3, 5)


@pytest.mark.parametrize(
    ("between", "said"), [([], "nothing came"), ([PING, PING], "keep-alives still came")]
)
def test_a_stall_says_whether_keep_alives_came(between, said):
    events = [*ANTHROPIC[:3], *between, *ANTHROPIC[3:]]
    (finding,) = b.findings(timed(events, [0, 0, 1, *[6, 11][: len(between)], 16, 16, 16, 16]))
    assert said in finding.message and "15.0 s" in finding.message


def test_a_pause_while_the_provider_runs_a_tool_is_no_stall():
    events = [*RESPONSES[:3], {"type": "response.web_search_call.searching"}, *RESPONSES[3:]]
    assert "stream-stalled" not in b.rules(timed(events, [0, 0, 1, 2, 30, 30, 30, 30]))


def test_thresholds_and_ignore_are_settings():
    body = CASES["stream-stalled"][0]
    assert b.rules(body, settings=Settings(stall_seconds=20)) == set()
    assert b.rules(body, settings=Settings(ignore=frozenset(["stream-stalled"]))) == set()


def test_timing_is_given_only_where_times_are_known():
    timing = b.result(timed(CHAT, [0.1, 0.5, 0.75, 0.8, 0.8])).timing
    assert vars(timing) == {
        "time_to_first_token": 0.5,
        "longest_gap": 0.25,
        "tokens_per_second": 8.0,
    }
    assert b.result(b.sse(*CHAT)).timing is None


def test_a_short_answer_after_silent_thinking_is_not_buffered():
    assert b.rules(timed(b.chat_events(*"abcd"), [0.3, *[8] * 6])) == set()


def test_a_finish_after_an_error_is_a_second_ending_and_the_run_still_failed():
    body = b.sse(*({"type": f"RUN_{step}"} for step in ("STARTED", "ERROR", "FINISHED")))
    assert b.rules(body) == {"in-band-error", "terminal-event-repeated"}
    assert b.result(body).outcome == "failed"


CLOSINGS = ("content_block_stop", "content-end", "contentBlockStop", "response.content_part.done")


@pytest.mark.parametrize("name", ["anthropic", "cohere", "bedrock-converse", "openai-responses"])
def test_a_text_block_must_be_closed_in_every_dialect_that_has_blocks(name):
    dialect = BY_NAME[name]
    events = events_saying(dialect, ["one ", "two"])
    kept = [event for event in events if event[0] not in CLOSINGS]
    assert b.rules(b"".join(dialect.frames(events))) == set()
    assert "block-never-closed" in b.rules(b"".join(dialect.frames(kept)))


@pytest.mark.parametrize(
    "wrapped",
    [
        {"metadata": {"raw": "over quota", "provider_name": "Host"}},
        {"metadata": {"raw": '{"error": {"message": "over quota", "code": 429}}'}},
        {"message": "Upstream: " + "-" * 300 + ' {"error": {"message": "over quota"}}'},
        {"cause": {"message": "over quota"}},
        {"originalMessage": "over quota"},
    ],
)
def test_the_providers_reason_is_shown_from_inside_a_gateways_error(wrapped):
    (finding,) = b.findings(b.sse({"error": {"message": "Provider returned error", **wrapped}}))
    assert finding.evidence[-1] == "caused by: over quota"


def test_an_error_that_wraps_nothing_has_no_cause():
    (finding,) = b.findings(b.sse({"error": {"message": "over quota", "type": "limit"}}))
    assert finding.evidence == ("over quota",)


def test_arguments_that_are_nested_too_deep_do_not_make_the_stream_unreadable():
    deep = '{"a":' + "[" * 300 + "]" * 300 + "}"
    block = {"type": "tool_use", "id": "t1", "name": "f", "input": {}}
    for body in (
        b.chat(b.call(id="t1", name="f"), b.call(0, deep), finish="tool_calls"),
        b.chat(b.call(0, deep, id="t1", name="f"), b.call(0, deep, name="f"), finish="tool_calls"),
        b.anthropic(deep, block=block, stop="tool_use"),
    ):
        assert "tool-arguments-invalid" in b.rules(body)


def test_a_last_event_with_no_blank_line_is_reported_only_where_the_bytes_are_the_servers():
    body = b.named(*ANTHROPIC)[:-1]
    assert b.rules(b.trace([(0.1, body)], has_boundaries=True)) == {"blank-line-missing"}
    assert b.rules(body) == set()
