"""Paths that are fsspec URLs, such as s3://bucket/day."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, cast

from streamdoctor.model.errors import StreamdoctorError, missing_extra, reason


def files(url: str) -> list[tuple[str, str, int, bool]]:
    """(URL, name, size, whether it is `url` itself) for each file at or under `url`."""
    if url.startswith(("http://", "https://")):
        raise StreamdoctorError("a web address is no file; capture it with `streamdoctor record`")
    with _plain_errors():
        import fsspec

        system, root = fsspec.url_to_fs(url)
        root = root.rstrip("/")
        if system.isfile(root):
            return [(url, root.rpartition("/")[2], system.size(root), True)]
        found = system.find(root, detail=True)
        if not found and not system.exists(root):
            raise FileNotFoundError(url)
    sizes = {path[len(root) + 1 :]: info["size"] for path, info in found.items()}
    names = (name for name in sizes if name and not name.endswith("/"))
    return [(f"{url.rstrip('/')}/{name}", name, sizes[name], False) for name in names]


def open_url(url: str) -> IO[bytes]:
    with _plain_errors():
        import fsspec

        system, path = fsspec.url_to_fs(url)
        return cast(IO[bytes], system.open(path, "rb"))


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        # fsspec raises its own error from that of a backend which is missing.
        missing = {error.name, getattr(error.__cause__, "name", None)}
        if missing & {"fsspec", "s3fs"}:
            raise missing_extra("reading a URL", "remote") from None
        raise StreamdoctorError(reason(error)) from None
    except OSError:
        raise
    except Exception as error:  # Each storage backend raises exceptions of its own.
        raise StreamdoctorError(f"cannot read it: {reason(error)}") from None
