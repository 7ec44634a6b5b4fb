"""What a request asks for, and what it sends back of earlier turns, in no dialect."""

from dataclasses import dataclass, field
from typing import Literal

from streamdoctor.model.answer import Part
from streamdoctor.model.jsonio import Json

# What a request has, or its model does, without which a provider never sends some shapes.
Feature = Literal[
    # The model reasons, whether or not that is shown.
    "thinking",
    "shown-reasoning",
    "unsigned-reasoning",
    "schema",
    "stop-sequences",
    # Tools that the provider runs.
    "code",
    "search",
    # Documents or a search that the answer may cite.
    "sources",
    "compaction",
    "background",
    "guardrail",
    "images",
    # Arguments in pieces, where the API would otherwise send them whole.
    "partial-arguments",
]


@dataclass(frozen=True)
class Tool:
    """A tool that the client runs. `schema` is the JSON Schema of its arguments."""

    name: str
    schema: Json
    # As in a `Part` that calls it. Empty for a function.
    form: str = ""
    namespace: str = ""


@dataclass(frozen=True)
class ToolResult:
    """Some APIs pair a result with its call by id, and others by name and order."""

    call_id: str | None
    name: str | None
    content: str


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """It holds no prompt."""

    path: str = ""
    model: str | None = None
    stream: bool = False
    tools: tuple[Tool, ...] = ()
    # With `required`, the answer must be a call. `tools` has only those that may be called.
    choice: Literal["auto", "none", "required"] = "auto"
    # False if calls must come one at a time, as when the request names its tool.
    parallel: bool = True
    # The JSON Schema that the text must fit. {} is any JSON object.
    text_schema: Json | None = None
    # True too where the API always counts.
    wants_usage: bool = True
    wants_reasoning: bool = False
    # The provider will refuse the next request unless it has the signatures of this answer.
    wants_signatures: bool = False
    # The provider signs the first call, or else the text, and not the reasoning.
    signs_output: bool = False
    # Those that no other field gives. Ask with `has`.
    features: tuple[Feature, ...] = ()
    # The text must be one of these.
    text_values: tuple[str, ...] = ()
    # The start of the model's turn, which the answer continues.
    prefill: str = ""
    stop_sequences: tuple[str, ...] = ()
    max_tokens: int | None = None
    choices: int = 1
    # It asks for each token's log probability, with so many of the likeliest in its place.
    logprobs: int | None = None
    # The model's earlier parts as the request has them, in order. A call's value is JSON text.
    history: tuple[Part, ...] = ()
    results: tuple[ToolResult, ...] = ()
    # The last thing in the request is a tool's result.
    ends_with_result: bool = False
    # The provider keeps the earlier turns, so `history` need not have them.
    is_continued: bool = False
    # A dialect's own name for another spelling of the reply, if the request calls for one.
    variant: str | None = None
    # The settings that the reply repeats, in the dialect's own words.
    echo: Json = field(default_factory=dict)

    def has(self, feature: Feature) -> bool:
        implied = {
            "thinking": self.wants_reasoning,
            "shown-reasoning": self.wants_reasoning,
            "schema": self.text_schema is not None,
            "stop-sequences": bool(self.stop_sequences),
        }
        return feature in self.features or implied.get(feature, False)


@dataclass(frozen=True, kw_only=True)
class Violation:
    """Something in a request that its provider does not allow."""

    # Such as `messages[2].tool_calls`.
    field: str
    # The gist of the provider's error.
    reason: str
    # A public report of that error, or else the SDK's type that forbids it.
    source: str
    # The provider is known to refuse it, with this status. None if it may let it pass.
    status: int | None
    # The JSON around the field, with long strings cut.
    excerpt: str
    # What a program has most likely lost or changed, to send this: a `call` or the `answer`.
    topic: str | None = None
