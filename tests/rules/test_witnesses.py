"""Each witness finds a real fault, and passes the nearest thing that is none."""

import pytest

from streamdoctor.model.answer import Part
from streamdoctor.rules.witness.shown import compare_calls
from tests.agents import check, found

pytestmark = pytest.mark.slow

PRINT = "print(text)"
APPEND = 'text += delta.get("content") or ""'
USAGE = 'usage = chunk.get("usage") or usage'
SEND_BACK = '"content": text, "tool_calls": calls'
AS_FIELDS = (PRINT, 'print(json.dumps({"text": text, "reasoning": "", "usage": usage}))')
SUM_USAGE = (
    USAGE,
    'usage = {key: (usage or {}).get(key, 0) + (chunk.get("usage") or {}).get(key, 0)'
    ' for key in ("prompt_tokens", "completion_tokens")}',
)
AWKWARD = "plain paragraphs blank-lines emoji finish-on-content usage-running text-beside-call"


@pytest.mark.parametrize(
    "edit",
    [
        (PRINT, PRINT),
        (PRINT, "import time, uuid; print(time.time(), uuid.uuid4(), text)"),
        (PRINT, "import textwrap; print(textwrap.indent(textwrap.fill(text, 30), '| '))"),
        (PRINT, "print(text[:60] + '...')"),
        (PRINT, "print(text.splitlines()[0])"),
        (APPEND, f"{APPEND}; print(text)"),
        (PRINT, "print({'answer': text, 'tokens': usage})"),
        (PRINT, "print(json.dumps({'text': text[:50], 'usage': usage}))"),
        (APPEND, f"{APPEND}; print(repr(delta.get('content')))"),
        ('result = "sunny in " + call["function"]["arguments"]', 'result = "declined"'),
    ],
    ids=[
        "as-is",
        "time",
        "boxed",
        "trimmed",
        "one-line",
        "so-far",
        "repr",
        "fields",
        "deltas",
        "declines",
    ],
)
def test_a_program_may_show_an_answer_as_it_likes(tmp_path, edit):
    assert found(check(tmp_path, AWKWARD, edit)) == []


@pytest.mark.parametrize(
    "scenario, rule, severity, message, edits",
    [
        (
            "plain",
            "answer-corrupted",
            "error",
            "the output changes the text",
            [
                (APPEND, 'text += (delta.get("content") or "").strip()'),
                (SEND_BACK, '"tool_calls": calls'),
            ],
        ),
        ("plain", "answer-corrupted", "error", "doubles the text", [(PRINT, "print(text + text)")]),
        (
            "plain",
            "answer-corrupted",
            "error",
            "doubles the text",
            [(PRINT, "print(text[:30] + text[40:] + text)")],
        ),
        (
            "finish-on-content",
            "answer-corrupted",
            "warning",
            "changes the text",
            [(APPEND, 'text += "" if finish else delta.get("content") or ""')],
        ),
        ("reasoning", "answer-corrupted", "warning", "loses the reasoning", [AS_FIELDS]),
        ("usage-running", "usage-wrong", "warning", "other token counts", [SUM_USAGE, AS_FIELDS]),
        (
            "usage-running",
            "usage-wrong",
            "warning",
            "other token counts",
            [SUM_USAGE, (PRINT, "print(text, usage)")],
        ),
        (
            "usage-on-finish",
            "usage-wrong",
            "warning",
            "loses the token counts",
            [
                (USAGE, 'usage = usage if chunk["choices"] else chunk["usage"]'),
                (PRINT, "print(text, usage)"),
            ],
        ),
        (
            "plain",
            "tool-call-corrupted",
            "error",
            "the next request loses a call",
            [('"tool_calls": calls}', '"tool_calls": calls[:1]}')],
        ),
        (
            "index-shared",
            "tool-call-corrupted",
            "warning",
            "merges two calls",
            [('if piece.get("id"):', 'if piece["index"] == len(calls):')],
        ),
        (
            "plain",
            "tool-call-corrupted",
            "error",
            "has no result for a call",
            [("for call in calls:", "for call in calls[:1]:")],
        ),
        (
            "stop-with-calls",
            "tool-call-corrupted",
            "error",
            "never sent back a result",
            [("if calls:", 'if finish == "tool_calls":')],
        ),
        (
            "text-beside-call",
            "answer-corrupted",
            "warning",
            "leaves out the text",
            [(SEND_BACK, '"tool_calls": calls')],
        ),
        ("eof", "failure-ignored", "error", "no sign of it", [("if not finish:", "if False:")]),
        ("plain", "not-checked", "error", "show nothing", [(PRINT, ""), ("if calls:", "if 0:")]),
    ],
)
def test_a_fault_is_found_under_its_scenario(tmp_path, scenario, rule, severity, message, edits):
    checked = check(tmp_path, scenario, *edits)
    ((_, found_rule, found_severity), *others) = found(checked)
    # Calls and results that do not pair up are also a history that the provider refuses.
    is_unpaired = "no result" in message or "loses a call" in message
    assert [each[1] for each in others] == ["request-invalid"] * is_unpaired
    assert (found_rule, found_severity) == (rule, severity)
    assert any(message in finding.message for finding in checked.findings)


@pytest.mark.parametrize(
    "kept, rules", [("text[:1000]", []), ("text[-300:]", ["answer-corrupted"])]
)
def test_a_long_answer_may_meet_a_limit_of_the_programs_own(tmp_path, kept, rules):
    checked = check(tmp_path, "long-event", (PRINT, f"print({kept})"))
    assert found(checked) == [("long-event", rule, "warning") for rule in rules]


@pytest.mark.parametrize("extra, rules", [(0.25, []), (1, ["usage-wrong"])])
def test_cached_tokens_may_be_counted_by_price_but_not_twice(tmp_path, extra, rules):
    cached = 'usage["prompt_tokens_details"]["cached_tokens"]'
    edit = (PRINT, f'print(text, usage["prompt_tokens"] + int({extra} * {cached}))')
    assert [rule for _, rule, _ in found(check(tmp_path, "cached-tokens", edit))] == rules


def test_a_lost_call_is_one_finding_though_the_output_lacks_it_too(tmp_path):
    drop = ("if calls:", "calls = calls[:1] if text else calls; print(calls)\nif calls:")
    checked = check(tmp_path, "text-beside-call", drop)
    assert found(checked) == [("text-beside-call", "tool-call-corrupted", "error")]


def test_a_damaged_event_may_fail_a_program_but_not_be_dropped_in_silence(tmp_path):
    assert found(check(tmp_path, "malformed")) == []
    skips = ('and "{" in line', 'and line.endswith("}")')
    assert found(check(tmp_path, "malformed", skips)) == [
        ("malformed", "failure-ignored", "warning")
    ]


def test_a_program_that_says_that_a_stream_broke_has_noticed(tmp_path):
    edit = ('sys.exit("the answer is not whole")', 'print("Sorry, interrupted")')
    assert found(check(tmp_path, "eof", edit)) == []


@pytest.mark.parametrize(
    "pause, kept, rules",
    [(1, "''", []), (1, "text", ["answer-corrupted"]), (0, "''", ["retry-too-soon"])],
)
def test_a_retry_waits_and_starts_its_text_anew(tmp_path, pause, kept, rules):
    retry = f"import time; time.sleep({pause}); again = turn(messages); "
    retry += f"return ({kept} + again[0], *again[1:])"
    edit = ('sys.exit("the answer is not whole")', retry)
    checked = check(tmp_path, "rate-limit retry-after-partial", edit)
    assert [rule for _, rule, _ in found(checked)] == rules


def test_calls_with_no_ids_and_no_arguments_may_come_back_in_another_order():
    tide, wind, rain = (Part("call", "{}", None, name) for name in ("tide", "wind", "rain"))
    assert compare_calls([tide, wind], [wind, tide], ids=False) is None
    assert compare_calls([tide, wind], [rain, tide], ids=False).how == "changes a call's name"


def test_text_lost_to_framing_alone_is_put_down_to_the_parser(tmp_path):
    needs_space = ('startswith("data:")', 'startswith("data: ")')
    trims = (
        'text += delta.get("content") or ""',
        'text += (delta.get("content") or "").lstrip("\\n")',
    )
    never_fails = ("if not finish:", "if False:")
    no_tools = ('"tools": TOOLS, ', "")
    edits = needs_space, trims, never_fails, no_tools
    checked = check(tmp_path, "plain no-space blank-lines", *edits)
    helps = {each.fault: each.help for each in checked.findings if each.rule == "answer-corrupted"}
    assert "parse whole events" in helps["no-space"]
    assert "append every delta" in helps["blank-lines"]


@pytest.mark.parametrize(
    "quoted, messages",
    [("calls", []), ("calls[:1] if text else calls", ["the next request loses a call"])],
)
def test_an_agent_may_send_its_calls_back_as_text_but_not_lose_one(tmp_path, quoted, messages):
    as_text = (SEND_BACK, f'"content": f"{{text}} I called {{{quoted}}}"')
    no_results = ("for call in calls:", "for call in []:")
    checked = check(tmp_path, "text-beside-call", as_text, no_results)
    assert len(found(checked)) == len(messages)
    assert set(messages) <= {finding.message for finding in checked.findings}
