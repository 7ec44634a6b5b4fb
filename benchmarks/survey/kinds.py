"""The kinds of failure. Each is a numbered section of the page, if some subject has it."""

from dataclasses import dataclass

from benchmarks.survey.results import Finding


@dataclass(frozen=True, kw_only=True)
class Kind:
    title: str
    scenarios: tuple[str, ...]
    # Empty for any rule.
    rules: tuple[str, ...] = ()
    # What is sent, and what goes wrong.
    story: str
    # What fairness asks to be said of a subject, by its name.
    remarks: tuple[tuple[str, str], ...] = ()

    def covers(self, finding: Finding) -> bool:
        return finding.scenario in self.scenarios and (finding.rule in self.rules or not self.rules)


KINDS = (
    Kind(
        title="Half an answer passes for a whole one",
        scenarios=("eof",),
        rules=("failure-ignored",),
        story="The body ends cleanly half way through the text, with no finish reason. These "
        "libraries raise nothing, and their result has no finish reason or a made-up one. These "
        "applications show the half, and exit 0.",
        remarks=(
            ("autogen_chat", "AutoGen's model client says `unknown`, but its agent drops that."),
            ("instructor_chat", "Instructor's last partial object looks like a finished one."),
            ("openai_agents_chat", "openai-agents does raise when the host is `api.openai.com`."),
        ),
    ),
    Kind(
        title="A reported failure is ignored",
        scenarios=("response-failed",),
        rules=("failure-ignored",),
        story="Half way through the text comes `response.failed`, with the provider's error. The "
        "library passes over it, and the run ends as a success.",
    ),
    Kind(
        title="A tool runs on half its arguments",
        scenarios=("length-in-call",),
        rules=("tool-call-corrupted",),
        story="The token limit ends the answer inside a string of a call's arguments. The library "
        "completes the JSON by itself, and runs the tool on what there is.",
    ),
    Kind(
        title="A failed call has a healthy span",
        scenarios=("cut", "error"),
        rules=("span-hides-failure",),
        story="The connection drops, or the provider reports an error, half way through the text. "
        "The program gets an exception, but the span shows no error.",
    ),
    Kind(
        title="Two tool calls share an index",
        scenarios=("index-shared",),
        story="Two whole calls come with different ids, and both have `index: 0`. A library that "
        "goes by the index alone joins them into one call, loses one, or raises.",
    ),
    Kind(
        title="Tool calls have no index",
        scenarios=("index-absent",),
        story="Two whole calls come with different ids and no `index`. The library joins them, "
        "loses them, or raises.",
        remarks=(
            (
                "ai_sdk_chat",
                "The AI SDK is run with its provider for OpenAI. It has other packages for "
                "Mistral and for compatible servers, which were not tried.",
            ),
        ),
    ),
    Kind(
        title="A tool's name is repeated",
        scenarios=("identity-repeated",),
        story="Every fragment of a call repeats its id and name. The library appends them as it "
        "does arguments, and ends with an id or a tool that does not exist.",
    ),
    Kind(
        title="A call's signature is not sent back",
        scenarios=("signature-on-call",),
        story="The first call has a signature in `extra_content`, which Gemini's endpoint for Chat "
        "Completions wants back. The library builds the call anew from the fields that it knows.",
    ),
    Kind(
        title="Two open tool calls are mixed up",
        scenarios=("interleaved",),
        story="Two calls are open at once, and the fragments of their arguments take turns. The "
        "library gives each fragment to the call that was opened last.",
    ),
    Kind(
        title="Arguments that come only at the end are lost",
        scenarios=("arguments-only-in-done",),
        story="A call has no deltas, and its arguments first appear in the `.done` event. The "
        "library reads only deltas, and so calls the tool with no arguments.",
    ),
    Kind(
        title="Tool calls are never run",
        scenarios=("stop-with-calls",),
        story="The answer has two whole calls, but its finish reason is that of a text. The tool "
        "loop goes by the reason, and ends with no answer and no error.",
    ),
    Kind(
        title="What should be skipped ends the stream",
        scenarios=("comments", "unknown-event"),
        rules=("program-failed",),
        story="The stream has a comment line, which keeps a connection alive, or an event of a new "
        "type. A client is meant to skip both. Here the rest of the answer is lost.",
    ),
    Kind(
        title="A gateway finishes twice",
        scenarios=("usage-running",),
        rules=("terminal-event-repeated",),
        story="A `message_delta` with the counts so far and no stop reason comes before the last "
        "one. The gateway turns it into the finish reason `stop`, and then sends the true one.",
    ),
    Kind(
        title="A chunk with no choice is fatal",
        scenarios=("filter-first", "usage-running"),
        rules=("consumer-shape-assumed",),
        story="A chunk has a filter's results for the prompt, or token counts that were not asked "
        "for, and an empty list of choices. The program takes the first choice for granted.",
    ),
    Kind(
        title="A content filter's note is fatal",
        scenarios=("filter-without-delta",),
        story="In mid-stream comes a choice that has a filter's results and no `delta`. The "
        "library takes the delta for granted, and a whole answer is lost.",
    ),
    Kind(
        title="Running token counts are added up",
        scenarios=("usage-running",),
        rules=("usage-wrong",),
        story="Several events have the counts so far, and the last says 311 tokens in and 47 out. "
        "The library adds them all, and reports more than the real use.",
        remarks=(
            (
                "pydantic_ai_chat",
                "Pydantic AI has a setting for such servers, which is off by default: "
                "`openai_chat_streaming_repeats_usage_totals`.",
            ),
        ),
    ),
    Kind(
        title="The count of input tokens is lost",
        scenarios=("usage-output-only",),
        rules=("usage-wrong",),
        story="`message_start` counts 311 tokens in, and `message_delta` counts only the 47 out. "
        "The library reads the second event alone.",
    ),
)


class KindMissing(Exception):
    """A failure is of no kind yet, so the page cannot explain it."""


def kind_of(finding: Finding) -> Kind:
    for kind in KINDS:
        if kind.covers(finding):
            return kind
    raise KindMissing(f"kinds.py has no kind for {finding.rule} under {finding.scenario}")
