"""What a request asks for, and what it sends back of earlier turns, in no dialect."""

from dataclasses import dataclass, field
from typing import Literal

from streamdoctor.model.answer import Part
from streamdoctor.model.jsonio import Json


@dataclass(frozen=True)
class Tool:
    """A function that the client runs. `schema` is the JSON Schema of its arguments."""

    name: str
    schema: Json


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
    # It lets the provider run code.
    wants_code: bool = False
    # It asks for arguments in pieces, where the API would otherwise send them whole.
    wants_partial_arguments: bool = False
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
