"""A service does not exit, so streamdoctor asks what a request has left open.

Its question is a file beside the log: a number, and the ids of responses and generators. The reply
is an `answered` fact with the same number, which says what is still open among those.
"""

import _thread
import json
import os
import time
from collections.abc import Callable

from . import FACTS_VARIABLE, QUESTION_SUFFIX, log
from .patching import quietly

_POLL_SECONDS = 0.005
# States what is still open among these ids, as fields of the `answered` fact.
Describe = Callable[[list[str]], log.Fact]

_listening_in: int | None = None
# Each states what it has seen, once the first request is over or the process ends.
once_over: list[Callable[[], None]] = []


def state_once_over() -> None:
    while once_over:
        quietly(once_over.pop())


def listen_if_service(describe: Describe) -> None:
    """Called at each response, so that a server has forked its workers before there is a thread."""
    global _listening_in
    path = os.environ.get(FACTS_VARIABLE, "") + QUESTION_SUFFIX
    if _listening_in != os.getpid() and FACTS_VARIABLE in os.environ and os.path.exists(path):
        _listening_in = os.getpid()
        # The program does not see this among its threads, and does not wait for it.
        _thread.start_new_thread(quietly, (_listen, path, describe))


def _listen(path: str, describe: Describe) -> None:
    answered = 0
    while log.options:
        with open(path, "rb") as file:
            number, ids = json.load(file)
        if number != answered:
            answered = number
            state_once_over()
            log.write("answered", question=number, **describe(ids))
        time.sleep(_POLL_SECONDS)
