"""What the user of a program sees, and whether any of it is a sign that something went wrong."""

import re

from streamdoctor.model.exchanges import Exchange, Profile
from streamdoctor.model.facts import Consumed, Control, Stored
from streamdoctor.model.observation import Observation
from streamdoctor.model.showing import OutputText, blocks_of

# A program prints these for a value that never came, without knowing that anything is wrong.
NOTHINGS = {"none", "null", "undefined", "nan", "nil"}
# A word, or a sign such as a cross or a warning triangle.
_WORD = re.compile(r"\w+|[!\u2600-\u27bf\U0001f300-\U0001faff]")
_LONGEST = 1 << 20
_FLAG = re.compile(r"(\w+)\W{1,4}(true|false)\b")


def output_of(facts: Observation) -> str | None:
    """Return what the subject printed, or what a target yielded."""
    consumed = facts.first(Consumed)
    return consumed.values if consumed and consumed.values is not None else facts.ran.output


def words_in(text: str) -> set[str]:
    """Words with digits in them are left out, since they may be ids."""
    words: set[str] = set()
    for block in map(str.lower, blocks_of(OutputText(text).spellings[-1])):
        words.update(word for word in set(_WORD.findall(block)) if word.isalpha() or len(word) == 1)
        if "true" in block or "false" in block:
            words.update(f"{name}={value}" for name, value in _FLAG.findall(block))
    return {word for word in words if not word.isdigit()} - NOTHINGS


def unsent(words: set[str], facts: Observation) -> set[str]:
    """Return those that are no part of any answer of the run."""
    answers = (each.answer for each in facts.all(Exchange) if each.answer)
    parts = (f"{p.id} {p.name} {p.value}" for answer in answers for p in answer.parts)
    sent = " ".join(parts).lower()
    return {word for word in words if word not in sent}


def words_seen(facts: Observation, *, in_files: bool) -> set[str]:
    return words_in(_text_seen(facts, in_files=in_files))


def steady_words(one: Observation, other: Observation, among: set[str]) -> set[str]:
    """Return those that both runs have between the same neighbours, as a random name does not."""

    def in_context(facts: Observation) -> set[tuple[str, str, str]]:
        text = OutputText(_text_seen(facts, in_files=True)[-_LONGEST:]).spellings[-1].lower()
        words = ["", *(word for word in _WORD.findall(text) if not re.search(r"\d", word)), ""]
        return {each for each in zip(words, words[1:], words[2:], strict=False) if each[1] in among}

    flags = {word for word in among if "=" in word} & words_seen(other, in_files=True)
    return flags | {word for _, word, _ in in_context(one) & in_context(other)}


def _text_seen(facts: Observation, *, in_files: bool) -> str:
    files = (each.text for each in facts.all(Stored) if in_files)
    return " ".join([*files, output_of(facts) or "", facts.ran.errors])


def new_words(facts: Observation, profile: Profile) -> set[str]:
    """Return what the user saw that is neither usual nor of an answer.

    The user of a program that prints no answer reads it in a file.
    """
    seen = words_seen(facts, in_files=not profile.shows_whole_text)
    control = facts.first(Control)
    return unsent(seen - set(profile.words) - set(control.words if control else ()), facts)
