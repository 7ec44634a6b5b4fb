"""The demands of the SDKs' `messages.stream()`. Both keep the blocks in a list, as they start."""

import json
import re
from typing import Any, NamedTuple

from streamdoctor.dialects.finish_reasons import CUT_SHORT, meaning_of
from streamdoctor.dialects.helpers import (
    Helper,
    Raises,
    an_object,
    flaw_in,
    no_ending,
    objects,
    unmet,
)
from streamdoctor.dialects.reader import type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model import jsonio
from streamdoctor.model.clashes import Client, Effect, SdkCause, SdkFailure
from streamdoctor.model.jsonio import Json

# For each delta: the blocks that take it, its field, and the value of `Returned` that it is for.
_DELTAS = {
    "text_delta": (("text",), "text", "text"),
    "thinking_delta": (("thinking",), "thinking", "reasoning"),
    "input_json_delta": (("tool_use", "server_tool_use"), "partial_json", "calls"),
}
# What may be left of a JSON token at the end of a text that was cut.
_CUT_TOKEN = re.compile(r"|-|\.|[eE][+-]?|t(ru?)?|f(a(ls?)?)?|n(ul?)?|\\?u[0-9a-fA-F]{0,4}")
# Python's `json` takes these two, and the Python SDK's parser, jiter, does not.
_BAD_NUMBER = re.compile(r"\s*-?(0\d|\d+(\.(?!\d)|[eE](?![+-]?\d)))")
_HALF_A_PAIR = re.compile(r"\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)
# An escaped backslash, a whole surrogate pair, or one that the end of the text cuts.
_NOT_HALF_A_PAIR = re.compile(
    r"\\\\|\\ud[89ab]\w\w(\\ud[c-f]\w\w|(\\(u\w{0,3})?)?\Z)", re.IGNORECASE
)


class _Block(NamedTuple):
    start: Json
    event: int
    arguments: list[str]

    @property
    def has_broken_arguments(self) -> bool:
        text = "".join(self.arguments)
        return bool(text) and jsonio.parsed(text) == text


class _MessageHelper(Helper):
    # What it raises on reading a field of an object that is absent.
    absent: str

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self.message: Json | None = None
        self.blocks: list[_Block] = []
        self.usage: Json = {}
        # The text is not kept. Its size shows whether any was lost or added.
        self.text_size = 0
        self.is_cut_short = False
        # For each `index`, how many blocks started before its own; and so for those with text.
        self._starts: dict[int, int] = {}
        self._text_starts: dict[int, int] = {}
        # For each type of event that it did not take in, the first reason.
        self._missed: dict[str, tuple[SdkCause, int, str]] = {}

    def see(self, value: Json) -> None:
        kind = value["type"]
        if kind == "message_start":
            self.see_start(value)
        elif self.message is None:
            self.miss(kind, SdkCause.OUT_OF_ORDER, f"no message_start comes before {kind[:40]}")
        elif kind == "content_block_delta":
            self.see_delta(value)
        elif kind == "content_block_start":
            self.see_block(value)
        elif kind == "content_block_stop":
            self.block_for(value)
        elif kind == "message_delta":
            self._see_ending(self.message, value)

    def miss(self, kind: str, cause: SdkCause, detail: str) -> None:
        self._missed.setdefault(kind, (cause, self.out.event, detail))
        self.suspect_all(cause, detail)

    def suspect_all(self, cause: SdkCause, detail: str) -> None:
        for value in ("text", "calls", "usage"):
            self.suspect(value, cause, detail)

    def for_lack_of(self, kind: str, otherwise: Raises) -> Raises:
        """If such an event came and was not taken in, the cause lies there."""
        if kind not in self._missed:
            return otherwise
        cause, event, detail = self._missed[kind]
        return Raises(cause, detail, otherwise.error, event)

    def no_start(self, error: str) -> Raises:
        raised = Raises(SdkCause.NOT_OPEN, "the stream has no message_start", error)
        return self.for_lack_of("message_start", raised)

    def no_block(self, value: Json, error: str) -> Raises:
        detail = f"{value['type']} is for place {value.get('index')} of {len(self.blocks)} blocks"
        return self.for_lack_of("content_block_start", Raises(SdkCause.NOT_OPEN, detail, error))

    def see_start(self, value: Json) -> None:
        self.message = message = an_object(value.get("message"))
        self.usage = dict(an_object(message.get("usage")))
        for block in objects(message.get("content")):
            self.see_block({"index": len(self.blocks), "content_block": block})

    def see_block(self, value: Json) -> None:
        self.need_content()
        start = an_object(value.get("content_block"))
        if value.get("index") != len(self.blocks):
            detail = f"block {len(self.blocks)} starts with `index` {value.get('index')!r:.20}"
            self.suspect_all(SdkCause.FIELD_INVALID, detail)
        if not type_of(start):
            self.suspect_all(*flaw_in(start, "type", "a block"))
        if type(value.get("index")) is int:
            self._starts[value["index"]] = len(self.blocks)
        self.blocks.append(_Block(start, self.out.event, []))
        if type_of(start) == "text" and isinstance(start.get("text"), str):
            self.text_size += len(start["text"])

    def see_delta(self, value: Json) -> None:
        block, delta = self.block_for(value), value.get("delta")
        if not isinstance(delta, dict):
            raise unmet(value, "delta", "content_block_delta", self.absent)
        if type_of(delta) not in _DELTAS:
            return
        takers, key, returned = _DELTAS[delta["type"]]
        if block is None or block.start.get("type") not in takers:
            detail = f"a {delta['type']} is for no block of its kind"
            self.suspect(returned, SdkCause.NOT_OPEN, detail)
            return
        piece = self.piece_of(block, delta, key)
        if returned == "text":
            self.text_size += len(piece)
            if piece and value["index"] in self._starts:
                self._text_starts[value["index"]] = self._starts[value["index"]]
        elif returned == "calls":
            block.arguments.append(piece)

    def _see_ending(self, message: Json, value: Json) -> None:
        needs = (value, "delta", "message_delta"), (value, "usage", "message_delta")
        for holder, key, where in (*needs, (message, "usage", "message_start")):
            if not isinstance(holder.get(key), dict):
                raise unmet(holder, key, where, self.absent)
        self.is_cut_short = meaning_of(type_of(value["delta"], "stop_reason")) in CUT_SHORT
        usage = value["usage"]
        if usage.get("output_tokens") is None:
            self.suspect("usage", *flaw_in(usage, "output_tokens", "message_delta"))
        self.usage["output_tokens"] = usage.get("output_tokens")
        if usage.get("input_tokens") is not None:
            self.usage["input_tokens"] = usage["input_tokens"]

    def reorders_text(self) -> bool:
        """It joins the text by `index`, which may not be the order in which the blocks started."""
        places = [place for _, place in sorted(self._text_starts.items())]
        return places != sorted(places)

    def need_content(self) -> None:
        if self.message is not None and not isinstance(self.message.get("content"), list):
            raise unmet(self.message, "content", "message_start")

    def block_for(self, value: Json) -> _Block | None:
        """The block that a delta or a stop is for."""
        raise NotImplementedError

    def piece_of(self, block: _Block, delta: Json, key: str) -> str:
        raise NotImplementedError

    def fill(self) -> None:
        self.returned.usage = self.usage.get("input_tokens"), self.usage.get("output_tokens")
        calls = (block for block in self.blocks if block.start.get("type") == "tool_use")
        self.returned.calls = [
            (c.start.get("id"), c.start.get("name"), "".join(c.arguments) or c.start.get("input"))
            for c in calls
        ]

    def broken_arguments(self, block: _Block, effect: Effect) -> SdkFailure:
        """They are the stream's own, unless the helper is known to have gone astray."""
        cause, detail = SdkCause.ARGUMENTS, "a call's arguments are not JSON"
        if self.is_cut_short and _is_cut("".join(block.arguments)):
            cause = SdkCause.STOPPED_EARLY
        elif not self.out.ended:
            cause = SdkCause.FAILED if self.out.failed else SdkCause.TRUNCATED
        return SdkFailure(*self.returned.reasons.get("calls", (cause, block.event, detail)), effect)

    def clash_at(self, raised: Raises, error: str) -> SdkFailure:
        event = raised.event or self.out.event
        return SdkFailure(raised.cause, event, raised.detail, self.client.raises(error))


class PythonHelper(_MessageHelper):
    client = Client("anthropic for Python", "the stream helper")
    absent = "AttributeError"

    def see_start(self, value: Json) -> None:
        if self.message is not None:
            self.suspect_all(SdkCause.RESTARTED, "message_start comes again")
        elif not isinstance(value.get("message"), dict):
            raise unmet(value, "message", "message_start", self.absent)
        else:
            super().see_start(value)

    def see_block(self, value: Json) -> None:
        if not isinstance(value.get("content_block"), dict):
            raise unmet(value, "content_block", "content_block_start", self.absent)
        super().see_block(value)

    def block_for(self, value: Json) -> _Block:
        self.need_content()
        index = value.get("index")
        if not isinstance(index, int):
            raise unmet(value, "index", value["type"], "TypeError")
        if not -len(self.blocks) <= index < len(self.blocks):
            raise self.no_block(value, "IndexError")
        return self.blocks[index]

    def piece_of(self, block: _Block, delta: Json, key: str) -> str:
        if key != "partial_json" and not isinstance(block.start.get(key), str):
            raise unmet(block.start, key, "a block's start", "TypeError")
        piece = delta.get(key)
        if not isinstance(piece, str):
            raise unmet(delta, key, "a delta", "TypeError")
        return piece

    def finish(self) -> None:
        if self.message is None:
            raise self.no_start("AssertionError")
        if self._refused():
            raise Raises(SdkCause.ARGUMENTS, "")
        self.fill()

    def guess(self) -> SdkFailure | None:
        for block in self.blocks:
            if block.start.get("type") == "tool_use" and block.has_broken_arguments:
                effect = self.client.differs("returns the arguments as far as they parse")
                return self.broken_arguments(block, effect)
        return None

    def first_raised(self, raised: Raises) -> SdkFailure:
        if block := self._refused():
            return self.broken_arguments(block, self.client.raises("ValueError"))
        return self.clash_at(raised, raised.error)

    def _refused(self) -> _Block | None:
        """It parses the arguments so far at each delta. The first and the last tell."""
        for block in self.blocks:
            first = next(filter(None, block.arguments), "")
            if first and not all(map(_parses_in_part, (first, "".join(block.arguments)))):
                return block
        return None


class NodeHelper(_MessageHelper):
    client = Client("@anthropic-ai/sdk for Node", "the stream helper")
    absent = "AnthropicError"

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        # It returns the blocks as they stood at message_stop.
        self._at_stop: tuple[list[_Block], int] | None = None

    def see(self, value: Json) -> None:
        super().see(value)
        if self._at_stop:
            self.suspect_all(SdkCause.AFTER_FINISH, "an event comes after message_stop")
        if value["type"] == "message_stop" and self.message is not None:
            self.need_content()
            blocks = [_Block(b.start, b.event, b.arguments.copy()) for b in self.blocks]
            self._at_stop = blocks, self.text_size

    def see_start(self, value: Json) -> None:
        if self.message is not None:
            raise Raises(SdkCause.RESTARTED, "message_start comes again", "Unexpected event order")
        if isinstance(value.get("message"), dict):
            super().see_start(value)
        else:
            self.miss("message_start", *flaw_in(value, "message", "message_start"))

    def block_for(self, value: Json) -> _Block | None:
        self.need_content()
        index = value.get("index")
        if not self.blocks and type_of(an_object(value.get("delta"))).endswith("_delta"):
            raise self.no_block(value, self.absent)
        if type(index) is int:
            return self.blocks[index] if 0 <= index < len(self.blocks) else None
        self.suspect_all(*flaw_in(value, "index", value["type"]))
        return None

    def piece_of(self, block: _Block, delta: Json, key: str) -> str:
        piece: Any = delta.get(key, "undefined")
        if not isinstance(delta.get(key), str):
            self.suspect_all(*flaw_in(delta, key, "a delta"))
        return piece if isinstance(piece, str) else json.dumps(piece)

    def finish(self) -> None:
        if self.message is None:
            raise self.no_start("request ended without sending any chunks")
        if self._at_stop is None:
            raised = no_ending(self.out, "no message_stop comes", "without producing a Message")
            raise self.for_lack_of("message_stop", raised)
        self.blocks, self.text_size = self._at_stop
        self.fill()

    def guess(self) -> SdkFailure | None:
        """Its lenient parser is not followed here, so the claim leaves the outcome open."""
        for block in self.blocks:
            if block.has_broken_arguments:
                effect = Effect(self.client, "either guesses at the arguments or raises", True)
                return self.broken_arguments(block, effect)
        return None

    def first_raised(self, raised: Raises) -> SdkFailure:
        """It may have raised another error before, at arguments that are not JSON."""
        return self.clash_at(raised, "" if self.guess() else raised.error)


def _error_in(text: str) -> json.JSONDecodeError | None:
    """What follows the first value is passed over."""
    try:
        json.JSONDecoder().raw_decode(text.lstrip())
    except json.JSONDecodeError as error:
        return error
    except (ValueError, RecursionError):
        pass  # A number or a depth that is beyond Python says nothing of the syntax.
    return None


def _first_of(text: str) -> str:
    """Its first value, if that is whole, and else all of it."""
    text = text.lstrip()
    try:
        return text[: json.JSONDecoder().raw_decode(text)[1]]
    except (ValueError, RecursionError):
        return text


def _is_cut(text: str) -> bool:
    """It is the start of an object or an array."""
    error = _error_in(text)
    if error is None or not error.doc.startswith(("{", "[")):
        return False
    rest = error.doc[error.pos :]
    return error.msg.startswith("Unterminated") or _CUT_TOKEN.fullmatch(rest) is not None


def _parses_in_part(text: str) -> bool:
    """As jiter does in its partial mode."""
    if _BAD_NUMBER.match(text) or _HALF_A_PAIR.search(_NOT_HALF_A_PAIR.sub("_", _first_of(text))):
        return False
    return _error_in(text) is None or _is_cut(text)
