"""The facts by which a subject is held to the right answer."""

import re
from dataclasses import dataclass

from streamdoctor.model.answer import Answer
from streamdoctor.model.ask import ModelRequest, Violation
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Fact, Observation
from streamdoctor.model.showing import Fidelity


@dataclass(frozen=True)
class CallKey:
    """Which of a subject's calls this is. It is the same in every run, and in a retry."""

    # A question is a prompt with all the rounds of tool calls that it leads to.
    question: int
    round: int = 0


class Exchange(Fact, what="exchange"):
    """One call: what its request held, and what the reply meant."""

    call: int
    # None for a call that asks for no answer, and in a run that release 0.1 saved.
    key: CallKey | None = None
    # Seconds from the run's first call.
    time: float = 0.0
    # None if the request, or the reply, is of no known dialect.
    ask: ModelRequest | None = None
    answer: Answer | None = None
    # As the reply spells it, if it has one.
    finish_reason: str | None = None
    # Of the reply's body, in bytes.
    size: int = 0
    is_stream: bool = True
    # Its API pairs a result with its call by id.
    needs_call_ids: bool = True
    # The reply was damaged, or its reader was stopped.
    is_broken: bool = False
    # The same request came again after this one had failed.
    was_retried: bool = False
    # The seconds that the reply's Retry-After asked for.
    retry_after: float | None = None
    # The strings of earlier calls' arguments that the request holds, in any place.
    quoted: tuple[str, ...] = ()
    # What a damaged reply would have said.
    intended: Answer | None = None
    # The addresses that a made-up answer cites.
    citations: tuple[str, ...] = ()
    # It is the same for prompts that differ only in numbers and made-up words.
    prompt_digest: str = ""
    violations: tuple[Violation, ...] = ()

    @property
    def is_lost(self) -> bool:
        """Its answer broke, and no retry brought it whole."""
        return self.is_broken and not self.was_retried


class NextQuestion(Fact, what="next-question"):
    """What a service sent to its provider for the request that followed this run's."""

    ask: ModelRequest
    violations: tuple[Violation, ...] = ()


class FollowUp(Fact, what="follow-up"):
    """The user asked a second question."""

    # The number of the last call before it.
    after: int
    # Its requests hold the first question, and these made-up words.
    has_first_question: bool
    markers: tuple[str, ...]
    # It refers to turns that the provider keeps.
    is_continued: bool
    # The user saw the answer to it.
    was_answered: bool
    # The user had stopped the first answer.
    follows_stop: bool = False


class Shaped(Fact, what="shaped"):
    """The shape that the run was sent. `seed` is None if the answer was a recorded one."""

    name: str
    seed: int | None = None
    sent_by: str = ""
    # The API's own provider sends it to this request.
    is_official: bool = True
    # It varies how events are put into lines and reads, and not what they say.
    is_of_framing: bool = False
    # What the answer had to hold for it, such as reasoning.
    needs: tuple[str, ...] = ()
    # Which call got the shape first, from 0 among the answers.
    turn: int = 0
    # What `--tool` and `--answer` gave.
    tools: Json | None = None
    answers: tuple[str, ...] = ()
    # Which of the runs of a failure it is, from 0. There is one for each kind of call.
    index: int = 0


def is_made_up(facts: Observation) -> bool:
    shaped = facts.first(Shaped)
    return shaped is not None and shaped.seed is not None


class Profile(Fact, what="habits"):
    """What a subject showed of ordinary answers, and so is expected to show in every run."""

    # For each kind of value, how faithfully. See model/showing.py.
    shown: dict[str, int]
    # The words that it prints when all is well.
    words: tuple[str, ...] = ()
    # False if the recording itself is broken, so that nothing shows what it prints otherwise.
    knows_usual_words: bool = True
    # It prints other words in each run, such as a random name.
    is_changeable: bool = False
    # Those of the results of its tools.
    result_words: tuple[str, ...] = ()
    # The kinds of value that it has to show, by the place: `output` or `spans`.
    demands: dict[str, tuple[str, ...]] | None = None
    # It showed nothing of any ordinary answer, in any place.
    shows_nothing: bool = False
    # Whether it failed on ordinary answers. None if that is not known.
    has_failed: bool | None = None
    # The API, model and tools of each question that it asked in a check's first run.
    questions: tuple[str, ...] = ()
    # How many of those differ in more than a number or an id. None outside a check.
    kinds_of_call: int | None = None

    @property
    def shows_whole_text(self) -> bool:
        return self._best_text > Fidelity.OPENING

    @property
    def shows_only_openings(self) -> bool:
        return self._best_text == Fidelity.OPENING

    @property
    def _best_text(self) -> int:
        texts = (kind for kind in self.shown if re.fullmatch(r"text \d+", kind))
        return max(map(self.shown.__getitem__, texts), default=Fidelity.NONE)

    def call_named(self, question: int) -> str | None:
        """Return its name for a report, if there are several to tell apart."""
        if len(self.questions) < 2 or question >= len(self.questions):
            return None
        return f"{question + 1} of {len(self.questions)} ({self.questions[question]})"
