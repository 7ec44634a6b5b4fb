"""Control runs, which show whether what a program printed is a sign of a failure.

After a broken stream it may print words that it did not print on ordinary answers. They tell its
user nothing if it also prints them when the same half comes as a whole answer, or if they are
different ones in every run.
"""

import collections
import threading

from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.exchanges import Exchange, Profile
from streamdoctor.model.facts import Control
from streamdoctor.model.observation import Observation
from streamdoctor.rules.witness.signs import new_words, steady_words
from streamdoctor.runner.subject import RunScenario, Tried
from streamdoctor.scenarios.reshaped import as_whole


class Controls:
    """Many failures leave the same half, and share one control run. Any thread may use it."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._words: dict[object, set[str]] = {}
        self._locks: dict[object, threading.Lock] = collections.defaultdict(threading.Lock)

    def added_to(self, tried: Tried, run: RunScenario) -> Tried:
        lost = next((each for each in tried.seen.all(Exchange) if each.is_lost), None)
        if not (lost and tried.seen.ran.has_succeeded) or tried.seen.ran.was_stopped:
            return tried
        if not self._profile.knows_usual_words:
            return tried
        if not (new := new_words(tried.seen, self._profile)):
            return tried
        usual = self._of_control(tried, lost, run)
        if new - usual and (usual or self._profile.is_changeable):
            usual = usual | (new - steady_words(tried.seen, run(tried.provider.again()), new))
        control = Control(words=tuple(sorted(new & usual)))
        return Tried(tried.provider, Observation([*tried.seen, control]))

    def _of_control(self, tried: Tried, lost: Exchange, run: RunScenario) -> set[str]:
        whole = as_whole(tried.provider.scenario().turn, lost.ask or ModelRequest())
        if not whole:
            return set()
        key = lost.key, lost.answer and (lost.answer.parts, lost.answer.usage)
        with self._locks[key]:
            if key not in self._words:
                seen = run(tried.provider.control(whole))
                is_usable = seen.ran.has_succeeded
                self._words[key] = new_words(seen, self._profile) if is_usable else set()
        return self._words[key]
