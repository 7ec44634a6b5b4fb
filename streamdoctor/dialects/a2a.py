"""A2A, versions 0.2 to 1.0, over JSON-RPC or REST: one message, or a task and its updates.

The answer is the text of the task's artifacts. What the agent says in the task's status is the
answer only where nothing better comes, since it is as often a note of progress.
"""

import re
from typing import Any

from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.dialects.reader import Reader, type_of
from streamdoctor.dialects.update_log import UpdateLog
from streamdoctor.model.anomalies import Anomaly
from streamdoctor.model.excerpt import quote
from streamdoctor.model.jsonio import Json
from streamdoctor.model.updates import StreamedPart

# From version 1.0, and over REST, an event's one member says what kind it is.
_MEMBERS = {
    "task": "task",
    "message": "message",
    "statusUpdate": "status-update",
    "status_update": "status-update",
    "artifactUpdate": "artifact-update",
    "artifact_update": "artifact-update",
}
# The task waits for its client. That ends the stream, unless the task then goes on.
_WAITING = ("input-required", "auth-required")
_FAILED = ("failed", "rejected")
# Each state that ends a stream, with its finish reason.
_FINISHES = {
    "completed": "completed",
    "canceled": "cancelled",
    "cancelled": "cancelled",
    **{state: state for state in _WAITING},
}


class A2aReader(Reader):
    def __init__(self, out: UpdateLog) -> None:
        super().__init__(out)
        # That of the task, or None while there is no task.
        self._state: str | None = None
        # The id of every artifact, and the part of each that has text.
        self._announced: set[str] = set()
        self._artifacts: dict[str, StreamedPart] = {}
        self._status_text: StreamedPart | None = None

    @staticmethod
    def recognises(name: str, value: Json) -> bool:
        if "jsonrpc" in value and "error" in value:
            return True
        kind, event = _unwrapped(value)
        if kind == "message":
            has_parts = isinstance(event.get("parts", event.get("content")), list)
            is_marked = "jsonrpc" in value or _id(event, "message") or "kind" in event
            return has_parts and bool(is_marked) and _word(event.get("role")) in ("agent", "user")
        if kind == "artifact-update":
            return isinstance(event.get("artifact"), dict)
        return bool(kind) and isinstance(event.get("status"), dict) and "state" in event["status"]

    def read(self, name: str, value: Json) -> None:
        kind, event = _unwrapped(value)
        if self.read_error(name, value) or not kind:
            return
        if kind == "message":
            self._read_message(event)
            return
        status = self.object(event, "status")
        state = _word(status.get("state"))
        self._enter(state, _id(event, "task") or type_of(event, "id"))
        if kind == "artifact-update":
            self._read_artifact(self.object(event, "artifact"), event.get("append") is True)
            return
        for artifact in self.objects(event, "artifacts"):
            self._read_artifact(artifact, appends=False)
        text = self._text(self.object(status, "message"))
        if state == "completed" and not (text or self._artifacts or self._status_text):
            text = "".join(map(self._text, self.objects(event, "history")[-1:]))
        self._read_status(state, text, is_restated=kind == "task")

    def _enter(self, state: str, task_id: str) -> None:
        goes_on = self._state in _WAITING and state not in _WAITING
        if self._state is None or goes_on:
            self._drop_status_text()
            self.out.start(task_id)
            self._state = "working"
        self._state = state or self._state

    def _read_message(self, message: Json) -> None:
        if _is_users(message):
            return
        if not self.out.started:
            self.out.start(_id(message, "message"))
        if text := self._text(message):
            self.out.snapshot(self._open_last(), text)
        if self._state is None:
            self.out.ensure_ended()

    def _read_status(self, state: str, text: str, *, is_restated: bool) -> None:
        if text and state not in _FAILED and (state in _WAITING or not self._artifacts):
            self._keep_status_text(text, is_whole=is_restated or state in _FINISHES)
        # The whole task may follow its last update, and a task that waits may say so again.
        if self.out.ended and (is_restated or state in _WAITING):
            return
        if state in _FAILED:
            self.out.fail({"code": state, "message": text or f"the task's state is {state}"})
            self.out.end()
        elif state in _FINISHES:
            self.out.finish(_FINISHES[state])
            self.out.end()

    def _keep_status_text(self, text: str, *, is_whole: bool) -> None:
        """Some agents stream their answer as the messages of a task that is working."""
        if is_whole:
            self._drop_status_text()
            self._status_text = self._open_last()
            self.out.snapshot(self._status_text, text)
        else:
            self._status_text = self._status_text or self._open_last()
            self.out.append(self._status_text, text)

    def _read_artifact(self, artifact: Json, appends: bool) -> None:
        id, text = _id(artifact, "artifact"), self._text(artifact)
        part = self._artifacts.get(id)
        if appends and id not in self._announced:
            detail = f"an update appends to the artifact {quote(id)}, which was never sent"
            self.out.note(Anomaly.PART_NOT_OPEN, detail)
        self._announced.add(id)
        if part and appends:
            self.out.append(part, text)
        elif part:
            if text != self.out.value(part):
                self.out.drop([part])
                self._artifacts[id] = StreamedPart("text", rank=part.rank)
                self.add_whole(self._artifacts[id], text)
        elif text:
            self._drop_status_text()
            self._artifacts[id] = self._open_last()
            self.out.snapshot(self._artifacts[id], text)

    def _open_last(self) -> StreamedPart:
        """It has a rank, so that a part which replaces it can take its place."""
        return self.out.open(StreamedPart("text", rank=len(self.out.parts)))

    def _drop_status_text(self) -> None:
        if self._status_text:
            self.out.drop([self._status_text])
            self._status_text = None

    def _text(self, holder: Json) -> str:
        """Of an artifact or of an agent's message. Files and data are passed over."""
        if _is_users(holder):
            return ""
        # Version 0.3 over REST calls a message's parts its content.
        parts = self.objects(holder, "parts" if "parts" in holder else "content")
        return "".join(self.string(part, "text") for part in parts)


def _unwrapped(value: Json) -> tuple[str, Json]:
    """The kind of an event, or "" for none of A2A's, and its fields."""
    event = value.get("result", value)
    if not isinstance(event, dict):
        return "", {}
    if type_of(event, "kind") in _MEMBERS.values():
        return event["kind"], event
    for member, kind in _MEMBERS.items():
        if isinstance(event.get(member), dict):
            return kind, event[member]
    # The SDKs give `kind` a default, so a server that is written by hand gets by without it.
    if "taskId" in event and event.keys() & {"artifact", "status"}:
        return ("artifact-update" if "artifact" in event else "status-update"), event
    if "contextId" in event and "status" in event:
        return "task", event
    return "", {}


def _id(owner: Json, of: str) -> str:
    return type_of(owner, f"{of}Id") or type_of(owner, f"{of}_id")


def _word(constant: Any) -> str:
    """A state or a role as version 0.3 spells it: `TASK_STATE_AUTH_REQUIRED` is `auth-required`."""
    if not isinstance(constant, str):
        return ""
    return re.sub("^(TASK_STATE|ROLE)_", "", constant).lower().replace("_", "-")


def _is_users(message: Json) -> bool:
    return _word(message.get("role")) == "user"


def error_events(message: str) -> list[WireEvent]:
    """The name is for a client of the REST binding, and the envelope for one of JSON-RPC."""
    error = {"code": -32603, "message": message}
    return [("error", {"jsonrpc": "2.0", "id": None, "error": error})]


DIALECT = Dialect(
    name="a2a",
    operation="invoke_agent",
    terminal="a final task state",
    error_events=error_events,
    reader=A2aReader,
)
