"""Reading its events."""

from streamdoctor.dialects.asking import value_at
from streamdoctor.dialects.openai_chat.openings import Openings
from streamdoctor.dialects.reader import Reader, as_text, count_at, type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model import jsonio
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.excerpt import quote
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

# Where Gemini's compatible endpoint signs a call.
SIGNATURE_AT = ("extra_content", "google", "thought_signature")


class OpenAiChatReader(Reader):
    unread: tuple[str, ...] = ("created", "obfuscation", "timings", "p", "nonce")

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._calls: dict[int | None, StreamedPart] = {}
        self._calls_by_id: dict[str, StreamedPart] = {}
        self._last_call: StreamedPart | None = None
        self._openings = Openings()
        self._reason = ""
        self._has_model = self._has_finish = self._has_done = False

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        choices = value.get("choices")
        if choices is None and value.get("object") == "chat.completion.chunk":
            return True
        if isinstance(choices, list) and not choices:
            return type_of(value, "object").startswith("chat.completion")
        error = value.get("error")
        return isinstance(choices, list) or (isinstance(error, dict) and "message" in error)

    def read(self, name: str, value: Json) -> None:
        if not self._has_model and (value.get("model") or not self.out.started):
            id, model = as_text(value.get("id")), self.string(value, "model")
            self._has_model = bool(model)
            if not self.out.ended:
                self.out.start(id, model)
        self.read_error(name, value)
        for choice in self.objects(value, "choices"):
            if not self.integer(choice, "index"):
                self._notice_restart(value, choice)
                self.read_choice(choice)
                self._read_finish(choice)
                self._read_usage(self.object(choice, "usage"))
        # Groq has its usage in a member of its own, and there says why it stopped a stream early.
        groq = self.object(value, "x_groq")
        if groq:
            self.read_error("", groq)
        self._read_usage(self.object(value, "usage") or self.object(groq, "usage"))

    def read_done(self) -> None:
        self._has_done = True
        if not self._has_finish and not self.out.failed:
            self.out.note(Anomaly.HALF_AN_ENDING, "[DONE] comes with no finish reason before it")
        self.out.ensure_ended()

    def close(self) -> None:
        if self._has_finish and not self._has_done and not self.out.failed:
            self.out.note(Anomaly.HALF_AN_ENDING, "the stream has a finish reason but no [DONE]")

    def read_choice(self, choice: Json) -> None:
        delta = self.object(choice, "delta")
        self.append_to_only("reasoning", self._reasoning(delta))
        if "reasoning_details" in delta and "reasoning" in self._only:
            for detail in self.objects(delta, "reasoning_details"):
                self.sign(self._only["reasoning"], detail.get("signature"))
        if isinstance(delta.get("content"), list):
            self._read_content_parts(self.objects(delta, "content"))
        else:
            self.append_to_only("text", self.string(delta, "content"))
        self.append_to_only("refusal", self.string(delta, "refusal"))
        for call in self.objects(delta, "tool_calls"):
            self._read_call(call)
        if function := self.object(delta, "function_call"):
            self._read_call({"index": 0, "function": function})
            self._calls[0].needs_id = False
        if delta.get("audio") or delta.get("images"):
            self.out.has_other_output = True
            self._read_audio(delta)

    def _read_usage(self, usage: Json) -> None:
        if usage:
            self.count(usage, "prompt_tokens", "completion_tokens")
            self.count_details(usage, "prompt_tokens_details", "completion_tokens_details")
            # xAI leaves the reasoning out of the output's count, and puts it in the total.
            counted = count_at(usage, "prompt_tokens") + count_at(usage, "completion_tokens")
            uncounted = count_at(usage, "total_tokens") - counted
            self.out.is_reasoning_apart = 0 < uncounted == self.out.reasoning_tokens

    def _notice_restart(self, value: Json, choice: Json) -> None:
        delta = choice.get("delta")
        if not isinstance(delta, dict) or choice.get("finish_reason"):
            return
        # A gateway may add the usage in a chunk with a role and an id of its own.
        if value.get("usage") and not any(given for key, given in delta.items() if key != "role"):
            return
        sign = self._openings.sign_in(value.get("id"), delta, self._calls)
        if self._openings.ids_vary and not sign and "id" not in self.unread:
            self.unread += ("id",)
        if not (sign and self.out.parts):
            return
        if sign == "sure":
            self._calls, self._calls_by_id, self._last_call = {}, {}, None
        if sign == "unsure" or self.out.ended:
            self.out.note(Anomaly.OPENS_AGAIN, "a chunk opens a reply again")
            return
        self.restart()
        self._openings = Openings()
        self._openings.sign_in(value.get("id"), delta, {})
        self.out.start(as_text(value.get("id")), self.string(value, "model"))

    def _read_audio(self, delta: Json) -> None:
        audio = self.object(delta, "audio")
        transcript = self.string(audio, "transcript")
        if not delta.get("content"):
            self.append_to_only("text", transcript)
        # An audio answer has no finish reason. Its last chunk holds the expiry alone.
        if audio.get("expires_at") and not (transcript or audio.get("data")):
            self._has_finish = True
            self.out.ensure_ended()

    def _read_finish(self, choice: Json) -> None:
        self.read_error("", choice)
        if reason := self.string(choice, "finish_reason"):
            # Gateways repeat the reason beside the usage.
            if self._reason not in ("", reason):
                detail = f"the finish reason {quote(reason)} follows {quote(self._reason)}"
                self.out.note(Anomaly.ENDS_AGAIN, detail)
            self._reason, self._has_finish = reason, True
            self.out.finish(reason)
            self.out.ensure_ended()

    def _reasoning(self, delta: Json) -> str:
        # Gateways send the same text under several of these names.
        for key in ("reasoning_content", "reasoning", "reasoning_text"):
            if (text := delta.get(key)) and isinstance(text, str):
                return text
        details = self.objects(delta, "reasoning_details")
        return "".join(type_of(detail, "text") or type_of(detail, "summary") for detail in details)

    def _read_content_parts(self, parts: list[Json]) -> None:
        for part in parts:
            if type_of(part) == "text":
                self.append_to_only("text", self.string(part, "text"))
            elif isinstance(part.get("thinking"), str):
                self.append_to_only("reasoning", part["thinking"])
            else:
                for thought in self.objects(part, "thinking") + self.objects(part, "summary"):
                    self.append_to_only("reasoning", self.string(thought, "text"))

    def _read_call(self, call: Json) -> None:
        function = self.object(call, "function") or self.object(call, "custom")
        id, name = self.string(call, "id"), self.string(function, "name")
        part = self._known_call(self.integer(call, "index"), id, name, function)
        if part and name and not id and self._is_another(part, function):
            self.out.note(Anomaly.CALL_INDEX_ODD, "two tool calls share an index, and have no ids")
            part = None
        if part is None:
            part = self._open_call(self.integer(call, "index"), id, name)
            part.syntax = "free" if call.get("custom") else "json"
        else:
            if (id and id == part.id) or (name and name == part.name):
                self.out.note(
                    Anomaly.CALL_IDENTITY_REPEATS, "a later delta repeats a call's id or name"
                )
            part.id = part.id or id or None
            if name and name != part.name:
                part.name += name
                self.out.changed_state()
        self._last_call = part
        if "extra_content" in call:
            self.sign(part, value_at(call, *SIGNATURE_AT))
        arguments = function.get("input" if part.syntax == "free" else "arguments")
        if isinstance(arguments, dict):
            self.out.note(Anomaly.WRONG_TYPE, "`arguments` is an object, where a string belongs")
        self.out.append(part, as_text(arguments))

    def _is_another(self, part: StreamedPart, function: Json) -> bool:
        """Other arguments begin, and those of `part` are whole."""
        given = type_of(function, "arguments")
        so_far = self.out.value(part) if given.startswith("{") else given
        return so_far != given and isinstance(jsonio.parsed(so_far), dict)

    def _continued_call(self, name: str, function: Json) -> StreamedPart | None:
        """The last call, if a delta with no index and no id carries it on."""
        last = self._last_call
        if not (last and name):
            return last
        given = type_of(function, "arguments")
        if name != last.name or not given:
            return None
        if not given.startswith("{"):
            return last
        so_far = self.out.value(last)
        return last if jsonio.parsed(so_far) == so_far else None

    def _known_call(
        self, index: int | None, id: str, name: str, function: Json
    ) -> StreamedPart | None:
        if index is None:
            self.out.note(Anomaly.CALL_INDEX_ODD, "a tool call has no index")
            return self._calls_by_id.get(id) if id else self._continued_call(name, function)
        part = self._calls.get(index)
        if part and id and part.id and id != part.id and (name or id in self._calls_by_id):
            self.out.note(Anomaly.CALL_INDEX_ODD, f"two tool calls share index {index}")
            return self._calls_by_id.get(id)
        same = self._calls_by_id.get(id) if id and part is None else None
        if same and (not name or same is self._calls.get(None)):
            self.out.note(Anomaly.CALL_INDEX_ODD, f"a tool call changes its index to {index}")
            return same
        if part is None and not id and not name and self._last_call:
            self.out.note(
                Anomaly.CALL_INDEX_ODD, f"arguments come for index {index}, which no call has"
            )
            return self._last_call
        return part

    def _open_call(self, index: int | None, id: str, name: str) -> StreamedPart:
        if index is not None and index not in self._calls and index != len(self._calls):
            detail = f"a tool call has index {index}, where {len(self._calls)} comes next"
            self.out.note(Anomaly.CALL_INDEX_ODD, detail)
        # A call with no index keeps its place after the one before.
        rank = self._last_call.rank if index is None and self._last_call else index or 0
        part = self.out.open(StreamedPart("call", id or None, name, rank=rank))
        self._calls[index] = self._calls_by_id[id] = part
        return part


class OpenAiCompletionsReader(OpenAiChatReader):
    unread = (*OpenAiChatReader.unread, "id")

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        choices = value.get("choices")
        first = choices[0] if isinstance(choices, list) and choices else None
        if not isinstance(first, dict) or "text" not in first:
            return False
        return "delta" not in first or value.get("object") in (
            "text_completion",
            "completion.chunk",
        )

    def read_choice(self, choice: Json) -> None:
        self.append_to_only("text", self.string(choice, "text"))
