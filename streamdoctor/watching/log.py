"""The log of one watched call, in the shape of Xaibo's event log. Nothing here ever raises."""

import dataclasses
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from streamdoctor.model import jsonio
from streamdoctor.probes.python import credentials, masking
from streamdoctor.storage.importers.event_logs import WATCH_VERSION
from streamdoctor.storage.scrubber import BodyScrubber

_DEEPEST = 32
Parents = tuple[int, ...]


class CallLog:
    """Arguments and a plain return value are left out: they hold prompts, clients and keys."""

    def __init__(self, path: Path, name: str, *, is_stream: bool) -> None:
        self._path, self._name = path, name
        self._id = os.urandom(8).hex()
        self._is_stream = is_stream
        self._yields = 0
        self._scrubber = BodyScrubber(())
        with suppress(Exception):
            secrets = masking.in_environment()
            masking.learn(secrets)
            self._hide(secrets)
        self._write("call", watch=WATCH_VERSION, stream=is_stream)

    def yielded(self, item: object) -> None:
        self._yields += 1
        result = _plain(item, ())
        with suppress(Exception):
            for _, value in credentials.in_fields(result):
                self._hide(credentials.secrets_in(value))
        self._write("yield", result=result)

    def returned(self, *, closed_early: bool = False) -> None:
        summary = {"stream": True, "chunks": self._yields, "closed_early": closed_early}
        self._write("result", result=summary if self._is_stream else None)

    def raised(self, error: BaseException) -> None:
        """A consumer that closes or cancels has abandoned the stream, which has not failed."""
        if isinstance(error, GeneratorExit) or type(error).__name__ in (
            "CancelledError",
            "Cancelled",
        ):
            self.returned(closed_early=True)
            return
        text = type(error).__name__
        with suppress(Exception):
            text += ": " + " ".join(str(error).split())
        self._write("exception", exception=masking.masked_text(text))

    def _hide(self, secrets: Iterable[str]) -> None:
        for secret in filter(credentials.is_distinctive, secrets):
            self._scrubber.learn(masking.forms(secret))

    def _write(self, kind: str, **fields: object) -> None:
        with suppress(Exception):
            head = {"event_type": kind, "event_name": f"{self._name}.{kind}", "call_id": self._id}
            line = jsonio.dumps({**head, "time": time.time(), **fields}) + b"\n"
            ready = self._scrubber.feed(None, line)
            if kind != "yield":
                ready += self._scrubber.flush()
            if kind == "call":
                self._path.parent.mkdir(parents=True, exist_ok=True)
            # One append for each line, so that threads and processes can share a log.
            file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            try:
                os.write(file, b"".join(data for _, data in ready))
            finally:
                os.close(file)


def _plain(value: Any, parents: Parents) -> Any:
    """As JSON. Nothing is iterated but lists, tuples and dicts, so no iterator is used up."""
    with suppress(Exception):
        if value is None or isinstance(value, str | int | float):
            return jsonio.plain(value)
        if len(parents) < _DEEPEST and id(value) not in parents:
            parents += (id(value),)
            if isinstance(value, list | tuple):
                return [_plain(item, parents) for item in value]
            fields = _fields(value)
            if fields is not None:
                return {str(key): _plain(item, parents) for key, item in fields.items()}
            return (
                value.decode(errors="replace")
                if isinstance(value, bytes)
                else {"repr": repr(value)}
            )
    return {"repr": f"<{type(value).__name__}>"}


def _fields(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, dict):
        return value
    if hasattr(type(value), "model_dump"):
        return dict(value.model_dump(mode="json", exclude_unset=True, warnings=False))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None
