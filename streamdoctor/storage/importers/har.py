"""What only the writer of a HAR file can tell: how it made text of a body's bytes."""

from contextlib import suppress
from typing import Any


def mend(document: Any) -> None:
    """mitmproxy reads a body that names no charset as Latin-1, though a stream is UTF-8."""
    match document:
        case {"log": {"creator": {"name": str(creator)}, "entries": list(entries)}}:
            if creator.startswith("mitmproxy"):
                for entry in entries:
                    _restore_bytes(entry)


def _restore_bytes(entry: Any) -> None:
    match entry:
        case {"response": {"content": {"text": str(text)} as content}}:
            media_type = str(content.get("mimeType")).lower()
            if "charset" not in media_type:
                # Text that was read as UTF-8 after all fails here, and stays.
                with suppress(UnicodeError):
                    content["text"] = text.encode("latin-1").decode()
