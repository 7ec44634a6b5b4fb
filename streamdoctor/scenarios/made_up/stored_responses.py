"""The responses that OpenAI keeps, which a program may ask for again, resume, cancel or delete."""

import re
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.openai_responses import DIALECT
from streamdoctor.dialects.openai_responses.variants import is_stored
from streamdoctor.model.answer import Answer
from streamdoctor.model.exchanges import CallKey
from streamdoctor.scenarios.made_up.keys import KeyedRequest
from streamdoctor.scenarios.scenario import Turn
from streamdoctor.scenarios.shapes.sending import refused, streamed, unstreamed

_PATH = re.compile(r"/responses/(resp_[^/]+)(/cancel|/input_items)?$")
_MOST_KEPT = 1024


class _Kept(NamedTuple):
    dialect: Dialect
    answer: Answer
    key: CallKey


class StoredResponses:
    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}

    def keep(self, request: KeyedRequest, turn: Turn) -> Turn:
        """Return the turn to send. A background call that is not streamed gets no answer yet."""
        # The model goes on when its connection breaks.
        answer = (turn.intact or turn).answer
        if request.dialect is not DIALECT or not answer or not is_stored(answer.id or ""):
            return turn
        dialect = DIALECT.in_reply_to(request.ask)
        self._kept[str(answer.id)] = _Kept(dialect, answer, request.key)
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        if request.ask.has("background") and not request.ask.stream:
            return _without_output(dialect, answer, "queued")
        return turn

    def reply(self, method: str, target: str) -> tuple[Turn, CallKey | None] | None:
        """Return the reply, and the key of the call that it repeats. None for another request."""
        url = urlsplit(target)
        if not (found := _PATH.search(url.path)):
            return None
        id, action = found.groups()
        if id not in self._kept:
            return refused(DIALECT, 404, f"Response with id '{id}' not found."), None
        dialect, answer, key = self._kept[id]
        assert dialect.writer
        if method == "DELETE":
            del self._kept[id]
            return unstreamed({"id": id, "object": "response.deleted", "deleted": True}, None), None
        if action == "/cancel":
            return _without_output(dialect, answer, "cancelled"), None
        if action:
            page = {"data": [], "first_id": "", "last_id": "", "has_more": False}
            return unstreamed({"object": "list", **page}, None), None
        query = parse_qs(url.query.lower())
        if query.get("stream") != ["true"]:
            return unstreamed(dialect.writer.document(answer), answer, dialect), key
        after = query.get("starting_after", [""])[0]
        script = streamed(answer, dialect).script
        rest = script.chunks[int(after[:9]) + 1 :] if after.isdecimal() else script.chunks
        return Turn(replace(script, chunks=rest or script.chunks[-1:]), meaning=answer), key


def _without_output(dialect: Dialect, answer: Answer, status: str) -> Turn:
    assert dialect.writer
    begun = dialect.writer.document(replace(answer, parts=(), usage=None, finish=None))
    return unstreamed(begun | {"status": status}, None, dialect)
