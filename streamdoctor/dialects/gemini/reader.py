"""Reading its events."""

import re
from typing import Any

from streamdoctor.dialects.blocks import is_same_call
from streamdoctor.dialects.reader import Reader, as_text, count_at, type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.answer import Kind
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

# The gRPC transcoding can give enums as numbers.
_REASONS = {1: "STOP", 2: "MAX_TOKENS", 3: "SAFETY", 4: "RECITATION", 5: "OTHER"}
_PATH_STEP = re.compile(r"\.([^.\[]+)|\[(\d{1,9})\]|\[['\"](.*?)['\"]\]")
_MOST_STEPS = 64


class GeminiReader(Reader):
    unread = ("createTime",)

    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        self._call: StreamedPart | None = None
        self._arguments: Json = {}
        self._unfinished: set[str] = set()
        self._has_finish = False
        self._id: Any = None
        self._first_candidates: Any = None
        # How many chunks had the id of the one before, and how many had another.
        self._same_ids = self._new_ids = 0

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        error = value.get("error")
        is_error = isinstance(error, dict) and isinstance(error.get("status"), str)
        return is_error or bool(value.keys() & {"candidates", "usageMetadata", "promptFeedback"})

    def read(self, name: str, value: Json) -> None:
        if value.get("responseId") == self._id and self.out.started:
            self._same_ids += 1
        else:
            self._read_new_id(value)
        self.read_error(name, value)
        for candidate in self.objects(value, "candidates"):
            if not self.integer(candidate, "index"):
                for part in self.objects(self.object(candidate, "content"), "parts"):
                    self._read_part(part)
                self._finish(candidate.get("finishReason"))
        self._finish(self.object(value, "promptFeedback").get("blockReason"), blocked=True)
        self._read_usage(self.object(value, "usageMetadata"))

    def close(self) -> None:
        if self._call:
            self._call.awaits_close = True
        self._end_call()
        # More chunks may follow a finish reason, so only the end of the body is terminal.
        if self._has_finish:
            self.out.end()

    def _read_new_id(self, value: Json) -> None:
        """A new id before any finish reason is a restart, unless this server's ids vary."""
        id = self.string(value, "responseId")
        if self.out.started:
            if not (id and self._id) or self._has_finish:
                return
            was_steady = self._same_ids and not self._new_ids
            if not was_steady and value.get("candidates") != self._first_candidates:
                self._id, self._new_ids = id, self._new_ids + 1
                return
            self._end_call()
            self.restart()
        self._id, self._first_candidates = id or None, value.get("candidates")
        self._same_ids = self._new_ids = 0
        self.out.start(id, self.string(value, "modelVersion"))

    def _read_usage(self, usage: Json) -> None:
        if cached := count_at(usage, "cachedContentTokenCount"):
            self.out.cached_tokens = cached
        if thoughts := count_at(usage, "thoughtsTokenCount"):
            self.out.reasoning_tokens = thoughts
        self.count(usage, "promptTokenCount", "candidatesTokenCount", reasoning=thoughts)

    def _finish(self, reason: Any, *, blocked: bool = False) -> None:
        if reason and not as_text(reason).endswith("_UNSPECIFIED"):
            self._has_finish = True
            named = _REASONS.get(reason) if isinstance(reason, int) and not blocked else None
            self.out.finish(named or as_text(reason), cut_short=blocked)

    def _read_part(self, part: Json) -> None:
        kind: Kind = "reasoning" if part.get("thought") else "text"
        signature = part.get("thoughtSignature")
        if part.get("inlineData") or part.get("fileData") or part.get("toolCall"):
            self.out.has_other_output = True
        text = self.string(part, "text")
        self.append_to_only(kind, text or type_of(self.object(part, "audioTranscription"), "text"))
        if code := self.object(part, "executableCode"):
            program = StreamedPart("code")
            self.add_whole(program, self.string(code, "code"))
            self.sign(program, signature)
        if part.get("functionCall") is not None:
            self._read_call(self.object(part, "functionCall"), signature)
        elif signature and "text" in part:
            # The text that carries it may be empty.
            if kind not in self._only:
                self._only[kind] = self.out.open(StreamedPart(kind))
            self.sign(self._only[kind], signature)

    def _read_call(self, call: Json, signature: Any) -> None:
        id, name = self.string(call, "id") or None, self.string(call, "name")
        # A later piece of a call may name it again, but only with its id.
        if not self._call or (name and not is_same_call(self._call, id, name)):
            self._end_call()
            self._call = self.out.open(StreamedPart("call", id, name, syntax="object"))
        self.sign(self._call, signature)
        self._arguments.update(self.object(call, "args"))
        for partial in self.objects(call, "partialArgs"):
            self._read_partial(partial)
        if not call.get("willContinue"):
            self._end_call()

    def _read_partial(self, partial: Json) -> None:
        path = self.string(partial, "jsonPath")
        steps = [int(n) if n else a or b for a, n, b in _PATH_STEP.findall(path.removeprefix("$"))]
        given = [partial[k] for k in ("stringValue", "numberValue", "boolValue") if k in partial]
        self.out.changed_state()
        if given or "nullValue" in partial:
            value = given[0] if given else None
            joins = path in self._unfinished
            fits = 0 < len(steps) <= _MOST_STEPS and _place(self._arguments, steps, value, joins)
            if not fits:
                self.out.note(Anomaly.WRONG_TYPE, "a `jsonPath` does not fit the arguments so far")
        if partial.get("willContinue"):
            self._unfinished.add(path)
        else:
            self._unfinished.discard(path)

    def _end_call(self) -> None:
        if self._call:
            self.out.snapshot(self._call, as_text(self._arguments))
        self._call, self._arguments, self._unfinished = None, {}, set()


def _place(holder: Any, steps: list[str | int], value: Any, joins: bool) -> bool:
    step, rest = steps[0], steps[1:]
    if isinstance(step, int) and isinstance(holder, list) and step <= len(holder):
        if step == len(holder):
            holder.append(None)
    elif isinstance(step, str) and isinstance(holder, dict):
        holder.setdefault(step, None)
    else:
        return False
    so_far = holder[step]
    if rest:
        if so_far is None:
            holder[step] = [] if isinstance(rest[0], int) else {}
        return _place(holder[step], rest, value, joins)
    both_text = isinstance(so_far, str) and isinstance(value, str)
    holder[step] = so_far + value if joins and both_text else value
    return True
