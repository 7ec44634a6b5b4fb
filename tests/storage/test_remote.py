"""Paths that are URLs, on fsspec's file system in memory."""

import sys

import fsspec
import pytest

from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.storage import remote, sources


@pytest.fixture
def bucket(tmp_path):
    memory, url = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    for name in ("10.sse", "9.sse", "day/1.sse", ".hidden/2.sse"):
        memory.pipe(f"{url}/{name}", f"data: {name}".encode())
    yield url
    memory.rm(url, recursive=True)


def read(path):
    return [source.whole() for source in sources.find([path])]


def test_a_folder_is_read_in_natural_order_without_its_hidden_files(bucket):
    assert read(f"{bucket}/") == [b"data: 9.sse", b"data: 10.sse", b"data: day/1.sse"]


def test_a_hidden_file_is_read_if_it_is_named(bucket):
    assert read(f"{bucket}/.hidden/2.sse") == [b"data: .hidden/2.sse"]


@pytest.mark.parametrize(
    "url, message",
    [
        ("memory://absent/1.sse", "no such file or folder"),
        ("nonsense://bucket", "cannot read it: Protocol not known"),
        ("http://127.0.0.1:1/1.sse", "capture it with `streamdoctor record`"),
    ],
)
def test_a_url_that_cannot_be_read_says_why(url, message):
    with pytest.raises(StreamdoctorError, match=message):
        read(url)


def test_the_extra_is_named_if_fsspec_is_not_installed(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    with pytest.raises(StreamdoctorError, match=r"reading a URL.*remote"):
        remote.open_url("memory://bucket/1.sse")
