"""Where an exception began, when the program caught it and printed or wrapped it."""

from streamdoctor.model.facts import Raised
from streamdoctor.model.observation import Observation
from streamdoctor.model.showing import collapsed

# A shorter message, such as a key, could be in any text.
_SHORTEST_MESSAGE = 4


def origin_of_printed(facts: Observation, printed: str) -> Raised | None:
    """Return the innermost line of the program through which the printed exception passed.

    Of an exception and the one that wraps it, that is the earlier.
    """
    printed = collapsed(printed)
    raised = facts.all(Raised)
    quoted = (each for each in raised if _is_quoted(collapsed(each.message), printed))
    named = (each for each in raised if not each.message and f"{each.error}:" in printed)
    return next(quoted, None) or next(named, None)


def _is_quoted(message: str, printed: str) -> bool:
    return len(message) >= _SHORTEST_MESSAGE and message in printed
