"""Putting live calls on disk, in such a way that a failing disk never disturbs a stream."""

import contextlib
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from streamdoctor.dialects.registry import api_name
from streamdoctor.model.errors import LimitExceeded, StreamdoctorError, reason
from streamdoctor.model.excerpt import plural
from streamdoctor.model.names import SUFFIXES
from streamdoctor.model.trace import Ending, Request, Response
from streamdoctor.net.notices import say
from streamdoctor.net.server import Headers
from streamdoctor.storage import redact
from streamdoctor.storage.recording import RecordingWriter
from streamdoctor.storage.streamed import is_streamed

# SDKs hang up as soon as they have the terminal event, so `client-left` is no news.
_REMARKS: dict[Ending, str] = {"cut": "cut by the upstream", "interrupted": "interrupted"}


def public_request(
    method: str, url: str, headers: Headers, body: bytes, *, keep_body: bool
) -> tuple[Request, frozenset[str]]:
    request, secrets = redact.public_request(method, url, headers, body)
    try:
        body.decode()
    except UnicodeDecodeError:
        keep_body = False
    return request if keep_body else replace(request, body=None), secrets


class Recording:
    """One call. After a failure to write, it reports it once and ignores the rest."""

    def __init__(
        self, path: Path, request: Request | None, on_failure: Callable[[StreamdoctorError], None]
    ) -> None:
        self.path = path
        self.began = time.monotonic()
        self._request = request
        self._response: Response | None = None
        self._on_failure = on_failure
        self._writer: RecordingWriter | None = None

    @property
    def is_sound(self) -> bool:
        """Everything so far is on disk."""
        return self._writer is not None

    @property
    def is_streamed(self) -> bool:
        with contextlib.suppress(LimitExceeded):
            return is_streamed(self._request, self._response)
        return False

    def open(self, secrets: frozenset[str], *, overwrite: bool) -> None:
        """Raises StreamdoctorError, so that the caller can decide whether to go on."""
        self._writer = RecordingWriter(
            self.path, self._request, secrets=secrets, overwrite=overwrite
        )

    def response(self, status: int, headers: Headers) -> None:
        response = self._response = Response(status, dict(headers), self._now())
        self._write(lambda writer: writer.response(response))

    def chunk(self, data: bytes) -> None:
        self._write(lambda writer: writer.chunk(self._now(), data))

    def end(self, how: Ending, detail: str | None = None) -> None:
        self._write(lambda writer: writer.end(how, self._now(), detail))

    def close(self) -> None:
        self._write(RecordingWriter.close)

    def discard(self) -> None:
        """For a call that never left this machine."""
        if self._writer:
            self._writer.abandon()
            if not self._writer.would_replace:
                _remove(self.path)
            self._writer = None

    def close_if_better(self, how: Ending) -> None:
        """Close it, but let only a whole stream replace an earlier file."""

        def close(writer: RecordingWriter) -> None:
            if not writer.would_replace or (how == "complete" and writer.chunks):
                writer.close()
            elif writer.chunks:
                raise StreamdoctorError(
                    f"the stream is not whole, so {self.path} is kept; "
                    f"what did arrive is in {writer.set_aside()}"
                )
            else:
                writer.abandon()
                raise StreamdoctorError(f"no body arrived, so {self.path} is kept")

        self._write(close)

    def summary(self, how: Ending) -> str:
        details = []
        if self._response:
            details.append(f"status {self._response.status}")
        if self._writer:
            details.append(plural(self._writer.chunks, "chunk"))
        details.append(f"{self._now():.1f} s")
        if how in _REMARKS:
            details.append(_REMARKS[how])
        return f"recorded {self.path}: {', '.join(details)}"

    def _now(self) -> float:
        return time.monotonic() - self.began

    def _write(self, action: Callable[[RecordingWriter], None]) -> None:
        try:
            if self._writer:
                action(self._writer)
        except StreamdoctorError as error:
            self._writer = None
            self._on_failure(error)


class Folder:
    """Numbers the calls that a proxy sees, after those that the folder already holds."""

    def __init__(self, path: Path, *, compress: bool = False) -> None:
        self.path = path
        self.recorded = 0
        self.failures = 0
        self.last_stream: Path | None = None
        self._suffix = ".jsonl.zst" if compress else ".jsonl"
        try:
            path.mkdir(0o700, parents=True, exist_ok=True)
            self._number = max(_numbers(path), default=0)
        except OSError as error:
            cause = "it is a file, not a folder" if path.is_file() else reason(error)
            raise StreamdoctorError(f"cannot record into {path}: {cause}") from None

    def __enter__(self) -> Self:
        self._closer = ThreadPoolExecutor(1)
        return self

    def __exit__(self, *exception: object) -> None:
        self._closer.shutdown()

    def begin(self, request: Request, secrets: frozenset[str]) -> Recording:
        path = self._reserve(_slug(request.url))
        recording = Recording(path, request, self.fail)
        try:
            recording.open(secrets, overwrite=True)
        except StreamdoctorError as error:
            self.fail(error)
            _remove(path)
        return recording

    def end(self, recording: Recording, how: Ending, detail: str | None = None) -> None:
        recording.end(how, detail)
        if not recording.is_sound:
            return
        self.recorded += 1
        if recording.is_streamed:
            self.last_stream = recording.path
        say(recording.summary(how))
        if recording.path.suffix in SUFFIXES:
            # Closing packs the file again, which would delay every other stream.
            self._closer.submit(recording.close)
        else:
            recording.close()

    def fail(self, error: StreamdoctorError) -> None:
        self.failures += 1
        if self.failures == 1:
            say(f"error: {error}; calls still pass through, but may not be recorded")

    def _reserve(self, slug: str) -> Path:
        """Another recorder may be using the same folder."""
        while True:
            self._number += 1
            path = self.path / f"{self._number:03}-{slug}{self._suffix}"
            try:
                path.touch(0o600, exist_ok=False)
            except FileExistsError:
                continue
            except OSError:
                pass  # Opening it fails in the same way, and that is reported.
            return path


def _remove(path: Path) -> None:
    if path.is_file() and not path.is_symlink():
        with contextlib.suppress(OSError):
            path.unlink()


def _numbers(folder: Path) -> Iterator[int]:
    matches = (re.match(r"([0-9]{3,})-.*\.jsonl", file.name) for file in folder.iterdir())
    return (int(match[1]) for match in matches if match)


def _slug(url: str) -> str:
    words = re.findall("[a-z0-9]+", api_name(urlsplit(url).path).lower())
    return "-".join(words)[:32].rstrip("-") or "call"
