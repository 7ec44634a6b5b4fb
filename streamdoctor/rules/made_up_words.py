"""Noticing that a program needs a real value, where it was sent made-up words."""

import re
from collections import Counter

from streamdoctor.model.exchanges import Exchange, Profile, is_made_up
from streamdoctor.model.jsonio import parsed
from streamdoctor.model.observation import Observation
from streamdoctor.model.showing import OutputText, strings_in

ADVICE = "if it needs a real value there, give one with --answer 'PATTERN=>TEXT'"
_CANNOT_PARSE = re.compile(r"JSON|[Pp]ars(e|ing)|Validation|SyntaxError|ValueError|AssertionError")
# A chat that a script drives seldom asks one thing this often.
_MOST_REPEATS = 3


def help_with_words(facts: Observation) -> str | None:
    """Return the help for a crash, if the program could not use the text of an ordinary answer."""
    profile, exchanges = facts.first(Profile), facts.all(Exchange)
    last = exchanges[-1].answer if exchanges else None
    if not (is_made_up(facts) and profile and profile.has_failed and last) or last.calls:
        return None
    error = "\n".join(facts.ran.errors_to_message.splitlines()[-3:])
    if OutputText(error).has_opening(last.joined("text")):
        return f"the program failed on the made-up words of the answer; {ADVICE}"
    if _CANNOT_PARSE.search(facts.ran.last_error):
        return f"the program may have failed on the made-up words of the answer; {ADVICE}"
    return None


def failed_tool(facts: Observation) -> str | None:
    """Return the name of the tool, if the program died since that could not use its arguments."""
    profile, exchanges = facts.first(Profile), facts.all(Exchange)
    last = exchanges[-1].answer if exchanges else None
    if not (is_made_up(facts) and profile and last and facts.ran.has_failed):
        return None
    printed = facts.ran.errors.rpartition("Traceback (most recent call last):")[2]
    error = "\n".join(facts.ran.errors_to_message.splitlines()[-2:])
    for call in last.calls:
        is_inside = re.search(rf"\b(in|at) (async )?{re.escape(call.name)}\b", printed)
        # An error that quotes the JSON around a value is about the parsing.
        values = strings_in(parsed(call.value))
        is_quoted = "{" not in error and any(map(OutputText(error).has, values))
        if (is_inside and is_quoted) or (profile.has_failed and (is_inside or is_quoted)):
            return call.name
    return None


def why_it_asks_again(facts: Observation) -> str | None:
    """Return a message if one prompt kept coming after whole answers, with those as its history."""
    if not is_made_up(facts) or not facts.ran.is_whole:
        return None
    # An agent that is given calls is at work, and not in a loop.
    in_text = (each for each in facts.all(Exchange) if each.answer and not each.answer.calls)
    questions = (each for each in in_text if each.key and not each.key.round)
    repeats = Counter(each.prompt_digest for each in questions if each.ask and each.ask.history)
    if max(repeats.values(), default=0) < _MOST_REPEATS:
        return None
    return f"answer: the program loops on made-up words, and asks again each time; {ADVICE}"
