"""What the openai SDKs expect of a chat stream."""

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
from streamdoctor.dialects.reader import as_text
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.clashes import SdkCause
from streamdoctor.model.jsonio import Json

_STOPPED_EARLY = {
    "length": "LengthFinishReasonError",
    "content_filter": "ContentFilterFinishReasonError",
}


class _Call:
    def __init__(self) -> None:
        self.id = ""
        self.type: Any = None
        # None until a delta has a `function`.
        self.name: str | None = None
        self.arguments: list[str] = []


class _Choice:
    def __init__(self) -> None:
        self.role: Any = None
        self.finish_reason: Any = None
        # Audio ends with its `expires_at`, and needs no finish reason.
        self.has_whole_audio = False
        self.calls: dict[int, _Call] = {}
        self.last_call: _Call | None = None


class _ChatHelper(Helper):
    """Both helpers keep the choices, and the calls of each, in lists by `index`."""

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self.choices: dict[int, _Choice] = {}
        self.has_chunk = False
        self.usage: Any = None

    def call_for(self, choice: _Choice, delta: Json) -> _Call:
        index = delta["index"]
        is_new = index not in choice.calls
        if is_new and index != len(choice.calls):
            self.suspect("calls", SdkCause.CALL_INDEX, f"a tool call skips to index {index}")
        elif is_new and not delta.get("id"):
            self.suspect(
                "calls", SdkCause.CALL_IDENTITY_MISSING, "a tool call's first delta has no `id`"
            )
        call = choice.calls.setdefault(index, _Call())
        function = an_object(delta.get("function"))
        if call.id and delta.get("id") and delta["id"] != call.id:
            self.suspect("calls", SdkCause.CALL_INDEX, f"two tool calls share index {index}")
        elif (call.id and delta.get("id")) or (call.name and function.get("name")):
            detail = "a later delta states a call's id or name again"
            self.suspect("calls", SdkCause.CALL_IDENTITY_REPEATS, detail)
        arguments = function.get("arguments")
        if isinstance(arguments, str):
            call.arguments.append(arguments)
        elif arguments is not None:
            self.suspect("calls", *flaw_in(function, "arguments", "a tool call"))
        return call

    def keep_usage(self, chunk: Json) -> None:
        if not chunk.get("usage") and an_object(chunk.get("x_groq")).get("usage"):
            self.suspect(
                "usage", SdkCause.FIELD_MISSING, "the usage is in `x_groq` and not in `usage`"
            )
        elif self.usage and not chunk.get("usage"):
            self.suspect("usage", SdkCause.OUT_OF_ORDER, "a chunk with no usage follows the usage")
        elif self.usage:
            self.suspect("usage", SdkCause.FIELD_MISSING, "a later usage leaves out a count")
        self.usage = chunk.get("usage")

    def finish(self) -> None:
        usage = an_object(self.usage)
        self.returned.usage = usage.get("prompt_tokens"), usage.get("completion_tokens")
        calls = self.choices.get(0, _Choice()).calls
        # Custom calls and the legacy `function_call` are not followed.
        if any(call.type == "custom" for call in calls.values()):
            return
        if calls or "calls" in self.returned.reasons:
            self.returned.calls = [
                (call.id, call.name, "".join(call.arguments)) for _, call in sorted(calls.items())
            ]


class _Python(_ChatHelper):
    client = sdk.PYTHON

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._skipped: tuple[SdkCause, str] | None = None
        self._lists: set[str] = set()
        self._has_text = False

    def see(self, value: Json) -> None:
        if value.get("object") != "chat.completion.chunk":
            self._skip(value)
            return
        if not isinstance(value.get("choices"), list):
            raise unmet(value, "choices", "a chunk")
        for given in objects(value["choices"]):
            index, delta = given.get("index"), given.get("delta")
            if not is_index(index) or given["index"] > len(self.choices):
                raise unmet(given, "index", "a choice")
            if not isinstance(delta, dict):
                raise unmet(given, "delta", "a choice", "AttributeError")
            choice = self.choices.get(given["index"]) or _Choice()
            self.choices[given["index"]] = choice
            choice.finish_reason = given.get("finish_reason") or choice.finish_reason
            if type(delta.get("content")) is str and "content" not in self._lists:
                self._has_text = True
            for key, entries in delta.items():
                if entries and type(entries) is list:
                    self._see_list(choice, key, objects(entries))
        self.has_chunk = True
        self.keep_usage(value)

    def _skip(self, chunk: Json) -> None:
        flaw = flaw_in(chunk, "object", "a chunk")
        self._skipped = self._skipped or flaw
        if chunk.get("usage"):
            self.suspect("usage", *flaw)
        delta = _first_delta(chunk)
        if delta.get("tool_calls"):
            self.suspect("calls", *flaw)
        if delta.get("content"):
            self.suspect("text", *flaw)
            self.returned.loses_text = True

    def _see_list(self, choice: _Choice, key: str, entries: list[Json]) -> None:
        if key == "tool_calls":
            for entry in entries:
                self._see_call(choice, entry)
        elif key in self._lists and any(entry and "index" not in entry for entry in entries):
            detail = f"an entry of `{key}` has no `index`"
            raise Raises(SdkCause.FIELD_MISSING, detail, "to have an `index` key")
        elif key == "content":
            self.suspect("text", SdkCause.FIELD_INVALID, "`content` is a list")
            self.returned.loses_text |= any(entry.get("text") for entry in entries)
            if self._has_text:
                return
        self._lists.add(key)

    def _see_call(self, choice: _Choice, delta: Json) -> None:
        index = delta.get("index")
        if type(index) is not int:
            raise Raises(SdkCause.CALL_INDEX, "a tool call has no index")
        if index > len(choice.calls):
            detail = f"a tool call has index {index}, where {len(choice.calls)} comes next"
            raise Raises(SdkCause.CALL_INDEX, detail, "IndexError")
        call = self.call_for(choice, delta)
        if call.type == "function" and delta.get("type", "function") != "function":
            raise unmet(delta, "type", "a later delta of a tool call", "AssertionError")
        call.type = delta.get("type", call.type)
        if call.type == "function" and not isinstance(delta.get("function"), dict):
            raise unmet(delta, "function", "a tool call")
        call.id += as_text(delta.get("id"))
        call.name = (call.name or "") + as_text(an_object(delta.get("function")).get("name"))

    def finish(self) -> None:
        if self._skipped and not self.has_chunk:
            raise Raises(*self._skipped, "AssertionError")
        if not self.has_chunk:
            raise Raises(SdkCause.OUT_OF_ORDER, "no chunk comes before [DONE]", "AssertionError")
        for choice in self.choices.values():
            if error := _STOPPED_EARLY.get(as_text(choice.finish_reason)):
                detail = f"the output was stopped early: {choice.finish_reason}"
                raise Raises(SdkCause.STOPPED_EARLY, detail, error)
        super().finish()


class _Node(_ChatHelper):
    client = sdk.NODE

    def see(self, value: Json) -> None:
        if not isinstance(value.get("choices"), list):
            raise unmet(value, "choices", "a chunk", "chunk.choices is not iterable")
        for given in objects(value["choices"]):
            if not is_index(given.get("index")):
                raise unmet(given, "index", "a choice", "invalid choice index")
            choice = self.choices.get(given["index"]) or _Choice()
            self.choices[given["index"]] = choice
            choice.finish_reason = given.get("finish_reason") or choice.finish_reason
            delta = an_object(given.get("delta"))
            if isinstance(given.get("message"), dict) and choice.finish_reason and choice.last_call:
                self._see_message(given["message"], delta)
            self._see_delta(choice, delta)
        if ("usage" in value or "x_groq" in value) and (value.get("id") or not self.has_chunk):
            self.keep_usage(value)
        elif value.get("usage"):
            self.suspect("usage", *flaw_in(value, "id", "the chunk with the usage"))
        self.has_chunk = True

    def _see_message(self, message: Json, delta: Json) -> None:
        if not message.get("tool_calls") and not delta.get("tool_calls"):
            detail = "a choice has a `message`, which replaces the one with the calls"
            raise Raises(SdkCause.FIELD_INVALID, detail, "no tool call snapshot")

    def _see_delta(self, choice: _Choice, delta: Json) -> None:
        if delta.get("role"):
            choice.role = delta["role"]
        if delta:
            choice.has_whole_audio = "expires_at" in an_object(delta.get("audio"))
        if type(delta.get("content")) is list and delta["content"]:
            self.suspect("text", SdkCause.FIELD_INVALID, "`content` is a list")
            self.returned.loses_text = True
        calls = [self._see_call(choice, entry) for entry in objects(delta.get("tool_calls"))]
        if choice.finish_reason:
            self._end_call(choice.last_call)
        for call in calls:
            if call is not choice.last_call:
                self._end_call(choice.last_call)
            choice.last_call = call

    def _see_call(self, choice: _Choice, delta: Json) -> _Call:
        if not is_index(delta.get("index")):
            raise Raises(SdkCause.CALL_INDEX, "a tool call has no index", "invalid tool call index")
        call = self.call_for(choice, delta)
        call.id = as_text(delta.get("id")) or call.id
        call.type = delta.get("type") or call.type
        if isinstance(delta.get("function"), dict):
            call.name = as_text(delta["function"].get("name")) or call.name or ""
        elif call.type == "function" and call.name is None:
            raise unmet(delta, "function", "a tool call", "Cannot read properties of undefined")
        return call

    def _end_call(self, call: _Call | None) -> None:
        if call and not call.type:
            error = "tool call snapshot missing `type`"
            raise Raises(SdkCause.FIELD_MISSING, "a tool call has no `type`", error)

    def finish(self) -> None:
        if not self.has_chunk:
            raise Raises(SdkCause.OUT_OF_ORDER, "no chunk comes before [DONE]", "without sending")
        for index, choice in sorted(self.choices.items()):
            if not choice.finish_reason and not choice.has_whole_audio:
                detail = f"choice {index} has no finish reason"
                raise no_ending(self.out, detail, f"missing finish_reason for choice {index}")
            if not choice.role:
                detail = f"no delta of choice {index} has a `role`"
                raise Raises(SdkCause.FIELD_MISSING, detail, f"missing role for choice {index}")
            for _, call in sorted(choice.calls.items()):
                if not call.type:
                    raise Raises(SdkCause.FIELD_MISSING, "a tool call has no `type`", "].type")
                if call.name is None and call.type != "custom":
                    detail = "a tool call has no `function`"
                    raise Raises(SdkCause.FIELD_MISSING, detail, "function.name")
                call.id = call.id or "an id that the helper makes up"
        roles = [choice.role for _, choice in sorted(self.choices.items())]
        if not roles:
            raise Raises(SdkCause.FIELD_MISSING, "no chunk has a choice", "with role=assistant")
        if roles[0] != "assistant":
            raise unmet({"role": roles[0]}, "role", "the first choice", "with role=assistant")
        for choice in self.choices.values():
            if choice.calls and max(choice.calls) >= len(choice.calls):
                detail = "the tool calls skip an index"
                raise Raises(SdkCause.CALL_INDEX, detail, "Cannot read properties of undefined")
        super().finish()


class ChatExpectations(sdk.OpenAiExpectations):
    helpers = (_Python, _Node)

    def see_after_done(self, value: Json) -> None:
        super().see_after_done(value)
        if _first_delta(value).get("content"):
            clients = sdk.PYTHON, sdk.PYTHON_ITERATOR, sdk.NODE, sdk.NODE_ITERATOR
            effects = (client.differs("loses that text") for client in clients)
            self.clash(SdkCause.AFTER_FINISH, "text comes after [DONE]", *effects)


def _first_delta(chunk: Json) -> Json:
    first = (choice for choice in objects(chunk.get("choices")) if not choice.get("index"))
    return an_object(next(first, {}).get("delta"))
