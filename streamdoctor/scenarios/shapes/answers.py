"""The kinds of answer that every provider gives, each as its own provider spells it."""

from dataclasses import replace

from streamdoctor.model.answer import Answer
from streamdoctor.scenarios.shapes.public_streams import RIG
from streamdoctor.scenarios.shapes.shape import Evidence, Need, Shape, shape
from streamdoctor.scenarios.shapes.steps import without_parts

_OPENAI = "https://platform.openai.com/docs/guides"
EVERY_PROVIDER = Evidence("every provider", f"{_OPENAI}/streaming-responses", "all")
_CALLING = Evidence("every provider", f"{_OPENAI}/function-calling", "all")


def _kind(name: str, doc: str, evidence: Evidence, *needs: Need, calibrates: bool = False) -> Shape:
    return Shape(name=name, doc=doc, evidence=evidence, needs=needs, calibrates=calibrates)


plain = _kind(
    "plain",
    "An ordinary answer: two calls if tools are offered, and then text.",
    EVERY_PROVIDER,
    calibrates=True,
)
text_only = _kind(
    "text-only",
    "The model answers in text, though tools are offered.",
    _CALLING,
    "no-calls",
    calibrates=True,
)
single_call = _kind("single-call", "The model calls one tool, once.", _CALLING, "one-call")
no_arguments = _kind(
    "no-arguments",
    "A call has no arguments. OpenAI sends `{}`, and Anthropic and Bedrock one empty fragment.",
    _CALLING,
    "no-arguments",
)
text_beside_call = _kind(
    "text-beside-call",
    "The model says something before its calls, in the same turn.",
    _CALLING,
    "text-beside-calls",
    calibrates=True,
)
other_tools = _kind(
    "other-tools",
    "The model calls each sort of tool that is no function, such as a custom tool or a shell.",
    _CALLING,
    "other-call",
)
second_round = _kind(
    "second-round",
    "More calls follow the results of the first, and their indexes start again.",
    _CALLING,
    "second-round",
)
reasoning = _kind(
    "reasoning",
    "Reasoning comes before the answer, with a signature where the API has one.",
    Evidence(
        "reasoning models",
        "https://docs.anthropic.com/en/docs/build-with-claude/extended-thinking",
        ("openai-responses", "anthropic", "gemini", "bedrock-converse", "ollama", "cohere"),
        only_with="shown-reasoning",
    ),
    "reasoning",
    calibrates=True,
)
reasoning_tokens = _kind(
    "reasoning-tokens",
    "Most of the output tokens went on reasoning. Gemini counts those apart from the answer's.",
    Evidence("reasoning models", f"{_OPENAI}/reasoning", "all", only_with="thinking"),
    "reasoning-tokens",
)
_REFUSING = Evidence("every provider", f"{_OPENAI}/structured-outputs#refusals", "all")
refusal_in_chat = Shape(
    name="refusal",
    doc="The model refuses in a field of its own, as OpenAI's does when the text has a schema.",
    evidence=_REFUSING._replace(who="OpenAI", only_with="schema"),
    dialects=("openai-chat",),
    needs=("refusal",),
    calibrates=True,
)
refusal = replace(
    refusal_in_chat,
    doc="The model refuses, in a field of its own or by its finish reason.",
    evidence=_REFUSING,
    dialects=(),
)
_STOPPING = Evidence(
    "every provider with stop sequences",
    f"{RIG}/anthropic/empty_stop_sequence_matrix".replace("/blob/", "/tree/"),
    "all",
    only_with="stop-sequences",
)
stop_sequence = Shape(
    name="stop-sequence",
    doc="The text ends at a stop sequence, which has a finish reason of its own.",
    evidence=_STOPPING,
    dialects=("anthropic", "bedrock-anthropic", "bedrock-converse", "cohere"),
    needs=("stop",),
)
stop_sequence_at_once = replace(
    stop_sequence,
    name="stop-sequence-at-once",
    doc="The model starts with a stop sequence, so the answer is finished and has no text at all.",
    dialects=(),
    edit_answer=without_parts,
)
cached_tokens = _kind(
    "cached-tokens",
    "Part of the input was read from the provider's cache, and is counted as such.",
    Evidence("every provider with a prompt cache", f"{_OPENAI}/prompt-caching", "all"),
    "cached",
)
_RUNNING_CODE = Evidence(
    "providers that run code", f"{_OPENAI}/tools-code-interpreter", "all", only_with="code"
)
code = _kind(
    "code",
    "The provider runs a program whose second `import` is a prefix of the code so far.",
    _RUNNING_CODE,
    "code",
)


@shape(_RUNNING_CODE, "code", stage="edit_answer", calibrates=True)
def code_in_one_delta(answer: Answer) -> Answer:
    """The provider runs a program, which comes in one delta."""
    parts = (replace(part, cuts=()) if part.kind == "code" else part for part in answer.parts)
    return replace(answer, parts=tuple(parts))


@shape(EVERY_PROVIDER, "text", stage="edit_answer", calibrates=True)
def one_delta(answer: Answer) -> Answer:
    """The whole text comes in one delta."""
    return replace(answer, parts=tuple(replace(part, cuts=()) for part in answer.parts))


@shape(EVERY_PROVIDER, "prose", stage="edit_answer", calibrates=True)
def paragraphs(answer: Answer) -> Answer:
    """A text with blank lines, an indent and a double space comes in one delta."""
    parts = []
    for part in answer.parts:
        if part.kind == "text":
            words = part.value.split(" ")
            gaps = {3: "\n\n", 6: "\n    ", 9: "\n", 12: "  "}
            text = "".join(word + gaps.get(at, " ") for at, word in enumerate(words[:-3]))
            part = part.with_deltas([text + words[-1]])
        parts.append(part)
    return replace(answer, parts=tuple(parts))
