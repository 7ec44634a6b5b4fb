"""A runner gives one body to one SDK, in each way that the SDK can read it."""

import atexit
import base64
import functools
import importlib
import json
import os
import pkgutil
import subprocess
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.environments import node_modules_with

HERE = Path(__file__).parent


@dataclass
class Got:
    """What a client came to. A value that is None is one that it does not put together."""

    # "Class: message".
    raised: str | None = None
    # A limit or a filter ended the answer, and it did no more than its manual says it then does.
    stopped_early: bool = False
    text: str | None = None
    # Each is (id, name, arguments), and the arguments are JSON text or a parsed value.
    calls: list | None = None
    # False where the SDK's type of a call has no id, whatever the stream says.
    has_call_ids: bool = True
    # For an SDK that gives a call in pieces: the (name, data) of each event that it yielded.
    events: list | None = None
    # For an SDK that may mistake an event for another: how many ends of a call it yielded.
    call_ends: int | None = None
    # It returned arguments, though their text is not JSON.
    guessed: bool = False
    # (input tokens, output tokens) as the provider counts them; either may be None.
    usage: tuple | None = None


@dataclass(frozen=True)
class Runner:
    # As findings name it: "openai for Python".
    sdk: str
    dialect: str
    # From a body to what each way got, by the way's name in findings: "the stream helper".
    run: Callable[[bytes], dict[str, Got]]

    @property
    def language(self):
        return self.sdk.rpartition(" ")[2]


def in_python(sdk, dialect, ways):
    """`ways` has a function from a body to a `Got` for each way."""

    def attempt(read, body):
        try:
            # pydantic warns of every odd value.
            with warnings.catch_warnings(action="ignore"):
                return read(body)
        except Exception as error:
            return Got(raised=described(error))

    return Runner(sdk, dialect, lambda body: {way: attempt(ways[way], body) for way in ways})


def described(error):
    return f"{type(error).__name__}: {error}"


def in_node(sdk, dialect, script, pins):
    """`script`, in sdks/, exports the ways of each dialect: see host.cjs."""

    def run(body):
        host = _host(script, pins)
        asked = {"dialect": dialect, "body": base64.b64encode(body).decode()}
        print(json.dumps(asked), file=host.stdin, flush=True)
        return {way: Got(**got) for way, got in json.loads(host.stdout.readline()).items()}

    return Runner(sdk, dialect, run)


@functools.cache
def _host(script, pins):
    host = subprocess.Popen(
        ["node", HERE / "host.cjs", HERE / "sdks" / script],
        env=os.environ | {"NODE_PATH": str(node_modules_with(pins))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    )
    atexit.register(host.communicate)
    return host


def runners(language=None):
    """Those of every module in sdks/, whose names end in their language."""
    found = []
    for module in pkgutil.iter_modules([str(HERE / "sdks")]):
        if language is None or module.name.endswith(language.lower()):
            found += importlib.import_module(f"{__package__}.sdks.{module.name}").RUNNERS
    return found
