"""What the openai SDKs expect of a Responses stream."""

from typing import Any

from streamdoctor.dialects.helpers import (
    Helper,
    Raises,
    an_object,
    flaw_in,
    no_ending,
    objects,
    unmet,
)
from streamdoctor.dialects.openai_chat import sdk
from streamdoctor.dialects.openai_chat.sdk import is_index
from streamdoctor.dialects.reader import as_text, type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.clashes import SdkCause
from streamdoctor.model.excerpt import quote
from streamdoctor.model.jsonio import Json


def _events(stem: str, steps: str) -> list[str]:
    return [f"response.{stem}.{step}" for step in steps.split()]


_TERMINAL = ("response.completed", "response.failed", "response.incomplete")
_LIFECYCLE = ("response.created", "response.queued", "response.in_progress", *_TERMINAL)
# For each stem of an event: its steps, its item's type, and the list and the type of its part.
_STEMS = {
    "content_part": ("added done", "message", "content", ""),
    "output_text": ("delta done annotation.added", "message", "content", "output_text"),
    "refusal": ("delta done", "message", "content", "refusal"),
    "reasoning_text": ("delta done", "reasoning", "content", "reasoning_text"),
    "reasoning_summary_part": ("added done", "reasoning", "summary", ""),
    "reasoning_summary_text": ("delta done", "reasoning", "summary", ""),
    "function_call_arguments": ("delta done", "function_call", "", ""),
    "custom_tool_call_input": ("delta done", "custom_tool_call", "", ""),
    "mcp_call_arguments": ("delta done", "mcp_call", "", ""),
    "code_interpreter_call_code": ("delta done", "code_interpreter_call", "", ""),
    "code_interpreter_call": (
        "in_progress interpreting completed",
        "code_interpreter_call",
        "",
        "",
    ),
    "shell_call_output_content": ("delta done", "shell_call_output", "", ""),
    "shell_call_command": ("added delta done", "shell_call", "", ""),
    "mcp_call": ("in_progress completed failed", "mcp_call", "", ""),
    "mcp_list_tools": ("in_progress completed failed", "mcp_list_tools", "", ""),
    "file_search_call": ("in_progress searching completed", "file_search_call", "", ""),
    "web_search_call": ("in_progress searching completed", "web_search_call", "", ""),
    "image_generation_call": (
        "in_progress generating completed partial_image",
        "image_generation_call",
        "",
        "",
    ),
    "compaction": ("compacting", "compaction", "", ""),
}
_FOR_AN_ITEM = {kind: row[1:] for stem, row in _STEMS.items() for kind in _events(stem, row[0])}
_PASSED_OVER = ("keepalive", *_events("audio", "delta done transcript.delta transcript.done"))
_ITEM_STEPS = _events("output_item", "added done")
_KNOWN_IN_NODE = {*_FOR_AN_ITEM, *_LIFECYCLE, *_PASSED_OVER, *_ITEM_STEPS}
# The Python helper looks up the item of these events alone.
_FOLLOWED_IN_PYTHON = (
    *("response.content_part.added", "response.function_call_arguments.delta"),
    *_events("output_text", "delta done"),
)
# The field with the value of each call that the client runs. Their `id` is optional.
_CALLS = {"function_call": "arguments", "custom_tool_call": "input"}
_KNOWN_BY_CALL_ID = (*_CALLS, "shell_call", "shell_call_output")
# Stands in a list of parts for one that its event left out.
_ABSENT: Json = {}


class _ResponsesHelper(Helper):
    """Both helpers follow the items by `output_index`, and return the last whole response."""

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self.created: Json | None = None
        self.final: Json | None = None
        self.items: dict[Any, Json] = {}
        self.done: dict[Any, Json] = {}
        # The index at which each identity is done, and the marks that a new item may not have.
        self.done_at: dict[str, Any] = {}
        self.taken: set[str] = set()

    def see_first(self, kind: str, value: Json, error: str) -> None:
        if not kind:
            raise unmet(value, "type", "the first event")
        if kind != "response.created":
            detail = f"{quote(kind, 48)} comes before any response.created"
            raise Raises(SdkCause.OUT_OF_ORDER, detail, error)
        if not isinstance(value.get("response"), dict):
            raise unmet(value, "response", kind)
        self.created = value["response"]
        self.items = dict(enumerate(map(_copy, objects(value["response"].get("output")))))
        self.taken = {mark for item in self.items.values() for mark in _marks(item)}

    def response_in(self, kind: str, value: Json) -> Json:
        response = value.get("response")
        if not isinstance(response, dict):
            raise unmet(value, "response", kind)
        if response.get("id") != an_object(self.created).get("id"):
            detail = f"{kind} has another `id` than the response began with"
            raise Raises(SdkCause.FIELD_INVALID, detail, "Lifecycle response identity changed")
        return response

    def item_for(self, kind: str, value: Json, error: str) -> Json:
        if _index_in(value) in self.items:
            return self.items[_index_in(value)]
        if _index_in(value) is None:
            raise unmet(value, "output_index", kind)
        raise Raises(SdkCause.NOT_OPEN, "an event is for an item that was never added", error)

    def check_index_is_free(self, value: Json) -> None:
        if _index_in(value) in self.items:
            detail = f"output item {_index_in(value)} is added twice"
            raise Raises(SdkCause.OUT_OF_ORDER, detail, "Duplicate response output index")

    def check_completed(self, response: Json) -> None:
        final = {_identity(item): item for item in objects(response.get("output"))}
        for item in self.done.values():
            if _identity(item) in final and not _keeps_id(item, final[_identity(item)]):
                raise Raises(
                    SdkCause.ITEM_ID_CHANGES, "an item has another id in the final `output`"
                )
        for index, item in self.items.items():
            last = final.get(_identity(item))
            if index not in self.done and not (last and _keeps_id(item, last)):
                detail = f"output item {index} is neither done nor in the final `output`"
                raise Raises(SdkCause.NEVER_CLOSED, detail)

    def keep(self, kind: str, response: Json) -> None:
        output = response.get("output")
        if output is None:
            known = self.done if kind == "response.completed" else self.items | self.done
            output = [known[index] for index in sorted(known, key=lambda index: index or 0)]
        self.final = {"output": list(map(_copy, objects(output))), "usage": response.get("usage")}
        for field in ("text", "calls", "usage"):
            detail = f"{kind} does not repeat the stream's {field}"
            self.returned.reasons[field] = SdkCause.SNAPSHOT_DIFFERS, self.out.event, detail

    def finish(self) -> None:
        if self.final is None:
            return
        output, usage = self.final["output"], an_object(self.final["usage"])
        messages = (item for item in output if item.get("type") == "message")
        parts = (part for item in messages for part in objects(item.get("content")))
        texts = (as_text(part.get("text")) for part in parts if type_of(part) == "output_text")
        self.returned.text = "".join(texts)
        self.returned.usage = usage.get("input_tokens"), usage.get("output_tokens")
        # Other calls that the client runs have no name and no arguments to compare.
        kinds = {type_of(item) for item in output if item.get("call_id")}
        if not any(kind.endswith("_call") for kind in kinds - _CALLS.keys()):
            self.returned.calls = [
                (item.get("call_id"), item.get("name"), item.get(_CALLS[type_of(item)]))
                for item in output
                if type_of(item) in _CALLS
            ]


class _Python(_ResponsesHelper):
    client = sdk.PYTHON
    _is_incomplete = False

    def see(self, value: Json) -> None:
        kind = type_of(value)
        if self.created is None:
            self.see_first(kind, value, "Expected to have received `response.created`")
        elif kind in _FOLLOWED_IN_PYTHON:
            self._see_content(kind, value)
        elif kind in _LIFECYCLE:
            response = self.response_in(kind, value)
            self._is_incomplete |= kind == "response.incomplete"
            if kind == "response.completed":
                self.check_completed(response)
                self.keep(kind, response)
        elif kind == "response.output_item.added" and value.get("item") is not None:
            self.check_index_is_free(value)
            self.items[_index_in(value)] = _copy(an_object(value["item"]))
        elif kind == "response.output_item.done":
            self._see_done(kind, value)

    def _see_content(self, kind: str, value: Json) -> None:
        item = self.item_for(kind, value, "before receiving its output item")
        item_type, key, part_type = _FOR_AN_ITEM[kind]
        if kind == "response.content_part.added":
            if item.get("type") == item_type:
                _list_in(item, key).append(_part_in(kind, value))
            return
        if item.get("type") != item_type:
            raise unmet(item, "type", f"the item of {kind}", "AssertionError")
        holder = _part_for(kind, value, item, key, part_type) if key else item
        if kind.endswith("delta"):
            field = "text" if key else "arguments"
            if not isinstance(holder.get(field), str):
                raise unmet(holder, field, f"the new {'part' if key else 'item'}", "TypeError")
            if not isinstance(value.get("delta"), str):
                raise unmet(value, "delta", kind, "TypeError")

    def _see_done(self, kind: str, value: Json) -> None:
        index, item = _index_in(value), value.get("item")
        if not isinstance(item, dict):
            raise unmet(value, "item", kind, "AttributeError")
        if index in self.items:
            _check_is_same(self.items[index], item, "Completed output item identity changed")
        if self.done_at.setdefault(_identity(item), index) != index:
            detail = "one item is done under two indexes"
            raise Raises(SdkCause.OUT_OF_ORDER, detail, "conflicting output identities")
        self.done[index] = item

    def finish(self) -> None:
        error = "Didn't receive a `response.completed` event"
        if self.final is None and self._is_incomplete and not self.out.failed:
            raise Raises(SdkCause.STOPPED_EARLY, "the response is incomplete", error)
        if self.final is None:
            raise no_ending(self.out, "no event has the `type` response.completed", error)
        super().finish()


class _Node(_ResponsesHelper):
    client = sdk.NODE
    _output_text: Any = None
    _has_text_delta = False

    def see(self, value: Json) -> None:
        kind = type_of(value)
        if kind in _FOR_AN_ITEM and self.created is not None:
            self._see_content(kind, value)
        elif kind == "error":
            raise Raises(SdkCause.FAILED, "an event reports an error", "APIError")
        elif kind not in _KNOWN_IN_NODE:
            raise unmet(value, "type", "an event", "Unhandled response stream event")
        elif self.created is None:
            self.see_first(kind, value, "")
        elif kind in _LIFECYCLE:
            self._see_response(kind, self.response_in(kind, value))
        elif kind in _ITEM_STEPS:
            self._see_item(kind, value)

    def _see_response(self, kind: str, response: Json) -> None:
        if kind == "response.completed":
            self.check_completed(response)
        output = objects(response.get("output"))
        earlier: set[str] = set()
        for item in output:
            _check_item(item, earlier, f"an item of {kind}")
            earlier |= _marks(item)
        if kind not in _TERMINAL:
            if self.final:
                self.final["usage"] = response.get("usage")
                detail = f"{kind} comes after the terminal event"
                self.returned.reasons["usage"] = SdkCause.OUT_OF_ORDER, self.out.event, detail
            return
        if kind != "response.completed":
            self._check_positions(output)
            # Its items count as added.
            self.items |= dict(list(enumerate(output))[len(self.items) :])
        self.keep(kind, response)
        self.taken = {mark for item in an_object(self.final)["output"] for mark in _marks(item)}
        self._output_text = response.get("output_text")
        for index, item in zip(self.items, an_object(self.final)["output"], strict=False):
            self.items[index] = item

    def _check_positions(self, output: list[Json]) -> None:
        known = {_identity(item): item for item in (self.items | self.done).values()}
        for place, item in enumerate(output):
            if earlier := known.get(_identity(item)) or self.items.get(place):
                _check_is_same(earlier, item)

    def _see_item(self, kind: str, value: Json) -> None:
        index, item = _index_in(value), value.get("item")
        is_added = kind.endswith("added")
        if is_added and item is None and index is not None:
            return
        if index is None:
            raise unmet(value, "output_index", kind)
        if not isinstance(item, dict):
            raise unmet(value, "item", kind)
        if is_added:
            self.check_index_is_free(value)
            _check_item(item, self.taken, "an added item")
            self.items[index] = _copy(item)
        else:
            added = self.item_for(kind, value, "missing output at index")
            _check_item(item, set(), "a done item")
            is_call = type_of(item) in _KNOWN_BY_CALL_ID
            _check_is_same(added if is_call else added | {"call_id": item.get("call_id")}, item)
            added.clear()
            added.update(_copy(item))
            self.done[index] = item
        if not self.final:
            self.taken |= _marks(item)

    def _see_content(self, kind: str, value: Json) -> None:
        item = self.item_for(kind, value, "missing output at index")
        item_type, key, part_type = _FOR_AN_ITEM[kind]
        if item_type != "shell_call":
            if not type_of(value, "item_id"):
                raise unmet(value, "item_id", kind, "expected a non-empty item_id")
            if value["item_id"] != item.get("id"):
                detail = f"{kind} has another `item_id` than its item"
                raise Raises(SdkCause.ITEM_ID_CHANGES, detail, "expected item_id")
        if kind.startswith("response.content_part"):
            is_reasoning = _part_in(kind, value).get("type") == "reasoning_text"
            item_type = "reasoning" if is_reasoning else item_type
            if is_reasoning and item.get(key) is None:
                item[key] = []
        if item.get("type") != item_type:
            raise unmet(item, "type", f"the item of {kind}", "expected output item type")
        self._has_text_delta |= kind == "response.output_text.delta"
        if kind.endswith("part.added"):
            parts = _list_in(item, key)
            if value.get(f"{key}_index") != len(parts):
                cause, detail = flaw_in(value, f"{key}_index", kind)
                detail += f", where {len(parts)} comes next"
                raise Raises(cause, detail, "missing content at index")
            parts.append(self._checked_part(kind, value))
            return
        holder = _part_for(kind, value, item, key, part_type) if key else item
        if holder is _ABSENT:
            detail = "a summary's part was sent with no `part`"
            raise Raises(SdkCause.FIELD_MISSING, detail, "missing content at index")
        if kind.endswith("part.done"):
            item[key][value[f"{key}_index"]] = self._checked_part(kind, value)
        elif self.final:
            # What follows the terminal event still changes the response.
            field = "text" if key else _CALLS.get(item_type, "")
            if kind.endswith("delta"):
                holder[field] = as_text(holder.get(field)) + as_text(value.get("delta"))
            else:
                holder[field] = value.get(field)

    def _checked_part(self, kind: str, value: Json) -> Json:
        """Until the first delta of text, the helper measures the text of each part."""
        if value.get("part") is None:
            return _ABSENT
        part = dict(an_object(value["part"]))
        if type_of(part) == "output_text" and part.get("text") is None and not self._has_text_delta:
            raise unmet(part, "text", f"the part of {kind}", "Cannot read properties of")
        return part

    def finish(self) -> None:
        if self.final is None and self.out.ended and not self.out.failed:
            self.returned.usage = None, None
            detail = "no event has the `type` response.completed"
            self.suspect("usage", SdkCause.HALF_AN_ENDING, detail)
        super().finish()
        if isinstance(self._output_text, str):
            self.returned.text = self._output_text


class ResponsesExpectations(sdk.OpenAiExpectations):
    helpers = (_Python, _Node)


def _index_in(value: Json) -> int | None:
    index = value.get("output_index")
    return index if is_index(index) else None


def _copy(item: Json) -> Json:
    """One whose parts can be changed without harm to the event, which the reader has yet to see."""
    lists = (key for key in ("content", "summary") if isinstance(item.get(key), list))
    return item | {key: list(map(dict, objects(item[key]))) for key in lists}


def _list_in(item: Json, key: str) -> list[Json]:
    if not isinstance(parts := item.get(key), list):
        raise unmet(item, key, "an added item")
    return parts


def _part_in(kind: str, value: Json) -> Json:
    if not isinstance(part := value.get("part"), dict):
        raise unmet(value, "part", kind)
    return part


def _part_for(kind: str, value: Json, item: Json, key: str, part_type: str) -> Json:
    index, parts = value.get(f"{key}_index"), _list_in(item, key)
    if type(index) is not int or index < 0:
        raise unmet(value, f"{key}_index", kind)
    if index >= len(parts):
        raise Raises(SdkCause.NOT_OPEN, f"{kind} is for a part that was never added")
    if part_type and parts[index].get("type") != part_type:
        raise unmet(parts[index], "type", f"the part of {kind}")
    return parts[index]


def _identity(item: Json) -> str:
    id = None if type_of(item) in _KNOWN_BY_CALL_ID else item.get("id")
    return repr((item.get("type"), id, item.get("call_id")))


def _marks(item: Json) -> set[str]:
    """Two items that share one of these are the same item to the Node helper."""
    id = type_of(item, "id")
    return {_identity(item), repr(id)} if id else {_identity(item)}


def _keeps_id(earlier: Json, later: Json) -> bool:
    may_gain_one = earlier.get("id") is None and type_of(earlier) in _CALLS
    return may_gain_one or earlier.get("id") == later.get("id")


def _check_is_same(earlier: Json, later: Json, error: str = "") -> None:
    if not _keeps_id(earlier, later):
        raise Raises(
            SdkCause.ITEM_ID_CHANGES, "an item ends with another `id` than it began", error
        )
    if _identity(earlier) != _identity(later):
        key = "call_id" if earlier.get("type") == later.get("type") else "type"
        detail = f"an item ends with another `{key}` than it began"
        raise Raises(SdkCause.FIELD_INVALID, detail, error)


def _check_item(item: Json, taken: set[str], where: str) -> None:
    """What the Node helper demands of every item."""
    kind = item.get("type")
    if not isinstance(kind, str):
        raise unmet(item, "type", where)
    if not type_of(item, "id") and ("id" in item or kind not in _CALLS):
        raise unmet(item, "id", where)
    if kind in _KNOWN_BY_CALL_ID and not isinstance(item.get("call_id"), str):
        raise unmet(item, "call_id", where)
    if kind == "message" and not isinstance(item.get("content"), list):
        raise unmet(item, "content", where)
    if not taken.isdisjoint(_marks(item)):
        detail = f"{where} has the id of another"
        raise Raises(SdkCause.OUT_OF_ORDER, detail, "duplicate output item identity")
