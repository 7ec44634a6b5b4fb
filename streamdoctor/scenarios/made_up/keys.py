"""Telling which of a program's calls a request is, whatever the order in which they come.

A question is a prompt with all the rounds of tool calls that it leads to. The first run numbers its
questions. In a later run each request is matched to one of those by its form and its prompt.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from hashlib import shake_128
from typing import NamedTuple

from streamdoctor.dialects.asking import Prompt, prompt_in
from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer
from streamdoctor.model.ask import ModelRequest, ToolResult
from streamdoctor.model.exchanges import CallKey
from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.made_up.words import MARKER, is_made_up

# A program that goes on until it gets no more calls would otherwise never end.
_MOST_QUESTIONS_WITH_CALLS = 3


class Form(NamedTuple):
    """All that a request asks for, but its prompt."""

    dialect: str | None
    model: str | None
    is_stream: bool
    tools: tuple[str, ...]
    text_schema: bytes


@dataclass(frozen=True)
class Question:
    number: int
    form: Form
    # Those of its instructions and its newest prompt, without what an earlier answer put there.
    words: frozenset[str]
    gets_calls: bool
    # One of its answers was text. A program may instead stop at its calls.
    reaches_text: bool = False

    @property
    def kind(self) -> tuple[Form, frozenset[str]]:
        """Questions that differ only in a time, a count or an id are of one kind."""
        return self.form, frozenset(word for word in self.words if word.isalpha())


class KeyedRequest(NamedTuple):
    dialect: Dialect
    ask: ModelRequest
    key: CallKey
    gets_calls: bool = True
    prompt: Prompt = Prompt("", "")


class _Waiting(NamedTuple):
    """A question whose last answer had calls, and the request that got that answer."""

    request: KeyedRequest
    body: bytes
    # The ids of those calls, and the markers in their arguments.
    tokens: tuple[str, ...]


class Keys:
    """The keys of one run. `known` are the questions of the first run."""

    def __init__(self, known: tuple[Question, ...] = ()) -> None:
        self._known = known
        self._exactly = {(each.form, each.words): each for each in reversed(known)}
        # Those of this run, by number, in the order in which they came.
        self.questions: dict[int, Question] = {}
        self._waiting: dict[int, _Waiting] = {}
        self._broken: dict[bytes, KeyedRequest] = {}
        self._results: set[ToolResult] = set()
        self._questions_with_calls = Counter[tuple[str, ...]]()
        self._next_number = len(known)

    def keyed(self, dialect: Dialect, ask: ModelRequest, body: bytes, fields: Json) -> KeyedRequest:
        """`fields` is the parsed body. A retry has the key of the request that it repeats."""
        if retried := self._broken.get(body):
            return retried
        waiting, prompt = self._continued_by(ask, body), prompt_in(fields)
        self._results.update(ask.results)
        if waiting:
            key = waiting.request.key
            del self._waiting[key.question]
            return KeyedRequest(dialect, ask, replace(key, round=key.round + 1), prompt=prompt)
        question = self._question_for(_form_of(dialect, ask), _words_in(" ".join(prompt)))
        self.questions[question.number] = question
        self._questions_with_calls[question.form.tools] += question.gets_calls
        return KeyedRequest(dialect, ask, CallKey(question.number), question.gets_calls, prompt)

    def note_answer(
        self, request: KeyedRequest, body: bytes, answer: Answer | None, *, is_broken: bool
    ) -> None:
        number = request.key.question
        if is_broken:
            self._broken[body] = request
        else:
            self._broken.pop(body, None)
        if answer and answer.calls:
            ids = (call.id for call in answer.calls if call.id)
            markers = re.findall(MARKER, " ".join(call.value for call in answer.calls))
            self._waiting[number] = _Waiting(request, body, (*ids, *markers))
        elif not is_broken:
            self._waiting.pop(number, None)
            self.questions[number] = replace(self.questions[number], reaches_text=True)

    def _continued_by(self, ask: ModelRequest, body: bytes) -> _Waiting | None:
        """Return the question that this request carries on, if it is the next round of one."""
        offering_the_same = [
            each for each in self._waiting.values() if _tools(each.request.ask) == _tools(ask)
        ]
        for waiting in offering_the_same:
            if any(token.encode() in body for token in waiting.tokens):
                return waiting
        has_new_results = ask.ends_with_result or not self._results.issuperset(ask.results)
        for waiting in offering_the_same:
            if has_new_results or body == waiting.body:
                return waiting
        return None

    def _question_for(self, form: Form, words: frozenset[str]) -> Question:
        def likeness(known: Question) -> tuple[float, bool]:
            shared = (1 + len(words & known.words)) / (1 + len(words | known.words))
            return shared, known.number not in self.questions

        same = self._exactly.get((form, words))
        if same and same.number not in self.questions:
            return same
        nearest = max(
            (each for each in self._known if each.form == form), key=likeness, default=None
        )
        if nearest and nearest.number not in self.questions:
            return nearest
        gets_calls = self._questions_with_calls[form.tools] < _MOST_QUESTIONS_WITH_CALLS
        self._next_number += 1
        return Question(self._next_number - 1, form, words, gets_calls)


def digest_of(prompt: Prompt) -> str:
    words = sorted(word for word in _words_in(prompt.newest) if word.isalpha())
    return shake_128(ascii(words).encode()).hexdigest(4)


def _form_of(dialect: Dialect, ask: ModelRequest) -> Form:
    return Form(dialect.name, ask.model, ask.stream, _tools(ask), jsonio.dumps(ask.text_schema))


def _tools(ask: ModelRequest) -> tuple[str, ...]:
    return tuple(tool.name for tool in ask.tools)


def _words_in(prompt: str) -> frozenset[str]:
    return frozenset(
        word for word in set(re.findall(r"\w+", prompt.lower())) if not is_made_up(word)
    )
