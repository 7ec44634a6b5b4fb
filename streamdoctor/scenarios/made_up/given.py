"""The answers that the user gives with `--answer`, for a program that needs a real value."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from streamdoctor.dialects.asking import Prompt
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import quote

_ARROW = "=>"


class GivenAnswer(NamedTuple):
    pattern: str
    text: str

    def __str__(self) -> str:
        return self.pattern + _ARROW + self.text


def given_answers(specs: Iterable[str]) -> tuple[GivenAnswer, ...]:
    answers = []
    for spec in specs:
        pattern, _, text = spec.partition(_ARROW)
        if not text:
            raise StreamdoctorError(f"--answer {quote(spec)}: give it as 'PATTERN=>TEXT'")
        try:
            re.compile(pattern)
        except re.error as error:
            raise StreamdoctorError(f"--answer {quote(spec)}: in the pattern, {error}") from None
        answers.append(GivenAnswer(pattern, text))
    return tuple(answers)


def answer_to(prompt: Prompt, answers: tuple[GivenAnswer, ...]) -> GivenAnswer | None:
    """Return the first that matches the newest prompt, or else the instructions."""
    for said in (prompt.newest, prompt.instructions):
        for answer in answers:
            if re.search(answer.pattern, said):
                return answer
    return None
