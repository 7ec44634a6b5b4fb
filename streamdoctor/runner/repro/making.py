"""Making all that `--repro` writes for one finding."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects.environment import stand_in_environment
from streamdoctor.model.answer import Part
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.excerpt import listed
from streamdoctor.model.exchanges import Exchange, NextQuestion, Shaped
from streamdoctor.model.facts import Contained, Opened, Served, Typed
from streamdoctor.model.identity import key_of
from streamdoctor.model.observation import PROGRAM, Observation
from streamdoctor.model.public import public_finding
from streamdoctor.model.records import Finding, Record, fails
from streamdoctor.model.repro import CannedReply, CannedRequest, Repro, ReproTest
from streamdoctor.model.services import Layout
from streamdoctor.model.trace import Script
from streamdoctor.probes.python import masking
from streamdoctor.rules.made_up_words import failed_tool
from streamdoctor.rules.witness.comparing import compare_run
from streamdoctor.runner.checking import Check, first_plan, planner_for
from streamdoctor.runner.loop import subject_of
from streamdoctor.runner.pool import QUESTIONS, Pace
from streamdoctor.runner.program_records import tools_called_in
from streamdoctor.runner.programs import ProgramReplay
from streamdoctor.runner.repro import trying
from streamdoctor.runner.repro.assertions import assertions_for
from streamdoctor.runner.repro.versions import versions_of
from streamdoctor.runner.saving import as_saved
from streamdoctor.runner.services import ProfiledService
from streamdoctor.runner.shrink.in_conversation import InConversation, judge_by_program
from streamdoctor.runner.shrink.shrinker import Shrinker
from streamdoctor.runner.subject import Subject, Tried
from streamdoctor.scenarios.made_up.tools import EVERY_TOOL
from streamdoctor.scenarios.reshaped import as_whole
from streamdoctor.scenarios.scenario import Turn
from streamdoctor.scenarios.shapes.catalogue import sentence_of
from streamdoctor.scenarios.shapes.sending import streamed
from streamdoctor.subjects.providers import MadeUpProvider

# After this long, a stream is as small as it will get.
_SHRINK_SECONDS = 40.0
_MOST_NAMED = 5
_INSTALLED_UNDER = re.compile(r"[^\s\"']*[\\/](?:site-packages|dist-packages|node_modules)[\\/]")


@dataclass(frozen=True)
class Reproducer:
    check: Check
    subject: Subject
    # Its first run, which is on ordinary answers.
    plain: Tried
    # It gives a test's source. It is passed in, since a runner draws nothing.
    source_of: Callable[[ReproTest, str], str]

    @classmethod
    @contextlib.contextmanager
    def of(cls, check: Check, source_of: Callable[[ReproTest, str], str]) -> Iterator[Self]:
        plan = first_plan(check.program, check.seed, check.tools, check.answers)
        with subject_of(check.program, Pace(jobs=1, fresh=True)) as subject:
            yield cls(check, subject, subject.first(MadeUpProvider(plan)), source_of)

    @cached_property
    def with_tools_run(self) -> Tried | None:
        """A run in which its tools were run as they will be once it is mended, if there is one."""
        single = (MadeUpProvider(plan) for plan in planner_for(self.plain).plans("single-call"))
        others = (Tried(provider, self.subject.run(provider)) for provider in single)
        return next((each for each in chain([self.plain], others) if _ran_tools(each.seen)), None)

    def repro(self, finding: Finding, tried: Tried, test_path: Path) -> Repro:
        """A finding that fails the check is shrunk. Its test is kept only if it is seen to fail."""
        attempts = [(finding, tried)]
        if fails(finding.severity, self.check.settings.fail_on):
            with contextlib.suppress(StreamdoctorError):
                attempts[:0] = self._shrunk(finding, tried)
        test, why_no_test = None, self._why_no_test(finding, tried.seen)
        if not why_no_test:
            tests = (each for attempt in attempts for each in self._tests(*attempt, test_path))
            test = next(filter(None, (self._if_failing(each, test_path) for each in tests)), None)
            why_no_test = None if test else "none that was tried without streamdoctor failed"
        shown, run = attempts[0]
        scenario = run.provider.scenario()
        public = public_finding(replace(finding, evidence=shown.evidence), run.seen)
        return Repro(
            finding=_without_local_paths(public),
            dialect=scenario.stream.dialect.name,
            sentence=sentence_of(finding.fault or "", scenario.stream.dialect.name),
            reply=_canned(scenario.turn.script, ModelRequest()),
            versions=self._versions(finding, run.seen),
            test=test,
            why_no_test=why_no_test,
        )

    def _shrunk(self, finding: Finding, tried: Tried) -> Iterator[tuple[Finding, Tried]]:
        """Yield the finding and its run on a smaller stream, if that can be had."""
        check, deadline = self.check, time.monotonic() + _SHRINK_SECONDS
        plan = first_plan(check.program, check.seed, check.tools)
        replay = ProgramReplay.of(check.program, [], (), check.settings)
        saved = Reading(as_saved(tried))
        stream, judge = judge_by_program(saved, finding.rule, replay, self.subject, plan)
        if not isinstance(judge, InConversation):
            return
        original_values = _values_in(stream, tried)

        def if_usable(reading: Reading) -> list[Record]:
            is_usable = _values_in(reading, tried) <= original_values
            is_usable &= bool(reading.answer.parts) or not stream.answer.parts
            return judge(reading) if is_usable and time.monotonic() < deadline else []

        small = Shrinker(stream, finding.rule, if_usable, check.settings, True).smallest()
        for run in judge.runs(Reading(small)):
            same = (each for each in run.findings() if key_of(each) == key_of(finding))
            if run.tried and (again := next(same, None)):
                yield again, run.tried

    def _why_no_test(self, finding: Finding, seen: Observation) -> str | None:
        program, through = self.check.program, self.check.program.through
        if not program.command:
            return "a test needs a command to run"
        if through and (through.is_page or through.is_websocket or through.before):
            return "a test asks a service in one plain HTTP request"
        if program.containment == "probe":
            return "with no sandbox it cannot be tried first; add --no-sandbox to allow that"
        if not any(assertions_for(finding, seen)):
            return f"`{finding.rule}` cannot be seen from outside the program"
        return None

    def _tests(self, finding: Finding, tried: Tried, path: Path) -> Iterator[ReproTest]:
        """Yield each test that might fail on the bug, the shortest first."""
        turns, faulted = list(_turns_of(tried)), tried.provider.scenario().turn
        if any(turn.script.then not in ("end", "cut") for turn, _ in turns):
            return
        turns += _closing_turn(*turns[-1]) if turns else ()
        brief = [(turn if turn is faulted else _in_one_delta(turn), ask) for turn, ask in turns]
        runs = self._runs_like(tried)
        changed = _changed_by(fact for run in runs for fact in run.seen.all(Contained))
        for version, assertion in product((brief, turns), assertions_for(finding, tried.seen)):
            yield ReproTest(
                command=_portable(self.check.program.command),
                typed=self._typed(),
                request=self._request(tried.seen),
                folder=Path(os.path.relpath(Path.cwd(), path.parent.resolve())).as_posix(),
                variables=stand_in_environment("{url}", {}) | {"PYTHONIOENCODING": "utf-8"},
                replies=tuple(_canned(turn.script, ask) for turn, ask in version),
                whole_replies=self._whole(tried) if finding.rule == "failure-ignored" else (),
                assertion=assertion,
                runs_tools=bool(tools_called_in(tried.seen)),
                is_in_a_copy=any(path[0] not in "/~" for path in changed),
                effects=tuple(self._foreseen_effects(tried)),
            )

    def _typed(self) -> tuple[str, ...]:
        lines = (self.check.program.typed or QUESTIONS) if self.plain.seen.first(Typed) else ()
        return tuple(map(masking.masked_text, lines))

    def _request(self, seen: Observation) -> CannedRequest | None:
        if not isinstance(self.subject, ProfiledService):
            return None
        request = self.subject.request
        return CannedRequest(
            method=request.method,
            url=masking.masked_text(request.url),
            headers={name: masking.masked_text(value) for name, value in request.headers.items()},
            body=masking.masked_text(request.body.decode(errors="replace")),
            port=urlsplit(request.url.replace("{port}", "0")).port or 0,
            times=2 if seen.first(NextQuestion) else 1,
            framing=(seen.first(Layout) or Layout()).framing,
        )

    def _if_failing(self, test: ReproTest, path: Path) -> ReproTest | None:
        """Return it with the changes that it was seen to make, unless it does not fail."""
        outcomes = [self._outcome_of(test, path)]
        if not outcomes[0].has_failed:
            return None
        # The bug may keep a tool from running, and the fix will not.
        if test.runs_tools and self.with_tools_run:
            turns = _turns_of(self.with_tools_run)
            replies = tuple(_canned(turn.script, ask) for turn, ask in turns)
            outcomes.append(self._outcome_of(replace(test, replies=replies), path))
        if changed := _changed_by(each.contained for each in outcomes):
            names = listed([Path(each).name for each in changed[:_MOST_NAMED]])
            return replace(test, effects=(f"changes {names}", *test.effects))
        return test

    def _outcome_of(self, test: ReproTest, path: Path) -> trying.TestOutcome:
        source = self.source_of(test, path.stem.removeprefix("test_"))
        return trying.outcome_of(source, path, self.check.program)

    def _runs_like(self, tried: Tried) -> list[Tried]:
        """Return the runs that show what the command does in this one's test."""
        with_tools = self.with_tools_run if tools_called_in(tried.seen) else None
        return [tried, *filter(None, [with_tools])]

    def _whole(self, tried: Tried) -> tuple[CannedReply, ...]:
        """Return the same half as a whole answer, as in a control run, or else plain answers."""
        turns = [
            (as_whole(turn, ask) if turn.is_broken else turn, ask) for turn, ask in _turns_of(tried)
        ]
        if not all(turn for turn, _ in turns):
            turns = list(_turns_of(self.plain))
        return tuple(_canned(_in_one_delta(turn).script, ask) for turn, ask in turns if turn)

    def _foreseen_effects(self, tried: Tried) -> Iterator[str]:
        """Yield what the command may really do, which a trial of its test would not show."""
        contained = [fact for run in self._runs_like(tried) for fact in run.seen.all(Contained)]
        if unreached := list(dict.fromkeys(host for each in contained for host in each.unreached)):
            yield f"connects to {listed(unreached[:_MOST_NAMED])}"
        named = self.check.tools
        unnamed = [
            name for name in tools_called_in(tried.seen) if {name, EVERY_TOOL}.isdisjoint(named)
        ]
        if unnamed and not (self.check.program.is_isolated and self.with_tools_run):
            yield f"runs the tool {listed(unnamed)}, which was not seen to be harmless"

    def _versions(self, finding: Finding, seen: Observation) -> dict[str, str]:
        packages = {name for opened in seen.all(Opened) for name in opened.libraries}
        packages |= {finding.blame or PROGRAM, (key_of(finding).file or "").partition("/")[0]}
        program = self.check.program
        return versions_of(
            packages - {PROGRAM, ""}, (*program.command, program.python or "python")[0]
        )


def _ran_tools(seen: Observation) -> bool:
    """Whether it sent back its calls as they came, each with a result that is no failure."""
    has_results = any(each.ask and each.ask.results for each in seen.all(Exchange))
    return has_results and not (compare_run(seen).has_mismatch("call") or failed_tool(seen))


def _changed_by(runs: Iterable[Contained]) -> list[str]:
    return list(dict.fromkeys(path for each in runs for path in each.written + each.removed))


def _values_in(reading: Reading, tried: Tried) -> set[str]:
    """Return what has to stay as it is, or the program would fail on it even once it is mended."""
    asks = (each.ask for each in tried.seen.all(Exchange) if each.ask)
    shaped = tried.seen.first(Shaped)
    is_text_parsed = (shaped and shaped.answers) or any(ask.text_schema for ask in asks)
    values = {f"{call.name} {call.value}" for call in reading.answer.calls}
    return values | {reading.answer.joined("text")} if is_text_parsed else values


def _in_one_delta(turn: Turn) -> Turn:
    """Return a turn that has no part in the bug with fewer events, for a shorter test."""
    if not (turn.answer and turn.reading.is_stream and turn.delivery == "whole"):
        return turn
    parts = tuple(replace(part, cuts=()) for part in turn.answer.parts)
    try:
        return streamed(replace(turn.answer, parts=parts), turn.reading.dialect)
    except StreamdoctorError:
        return turn


def _closing_turn(last: Turn, ask: ModelRequest) -> Iterator[tuple[Turn, ModelRequest]]:
    """A program that failed on whole calls will, once it is mended, come back for a text."""
    if last.answer and last.answer.calls and last.delivery == "whole":
        closing = replace(last.answer, parts=(Part("text", "Done."),))
        with contextlib.suppress(StreamdoctorError):
            yield streamed(closing, last.reading.dialect), ask


def _turns_of(tried: Tried) -> Iterator[tuple[Turn, ModelRequest]]:
    """Yield the reply to each call for an answer, in order, with its request."""
    turns = tried.provider.scenario().turns
    served = {each.call: turns[each.recording] for each in tried.seen.all(Served)}
    for exchange in tried.seen.all(Exchange):
        if exchange.ask and exchange.call in served:
            yield served[exchange.call], exchange.ask


def _canned(script: Script, ask: ModelRequest) -> CannedReply:
    return CannedReply(
        path=ask.path.partition("?")[0],
        is_stream=ask.stream,
        status=script.response.status,
        content_type=script.response.headers.get("content-type", "application/json"),
        chunks=tuple(data for _, data in script.chunks),
        then=script.then,
    )


def _portable(command: tuple[str, ...]) -> tuple[str, ...]:
    """Return it with no credential, and with each path in the project from its folder."""
    words = []
    for word in command:
        path = Path(word)
        if path.is_absolute() and path.is_relative_to(Path.cwd()):
            word = f"./{path.relative_to(Path.cwd()).as_posix()}"
        words.append(masking.masked_command(word))
    return tuple(words)


def _without_local_paths(finding: Finding) -> Finding:
    def shortened(text: str) -> str:
        text = _INSTALLED_UNDER.sub("", text).replace(f"{Path.cwd()}{os.sep}", "")
        # What is left of an absolute path is its last name.
        return re.sub(r"(?<![\w:/.~])/(?:[\w.@+-]+/)+(?=[\w.-])", "", text)

    return replace(
        finding,
        location=finding.location and shortened(finding.location),
        evidence=tuple(map(shortened, finding.evidence)),
        suspects=tuple(replace(each, file=shortened(each.file)) for each in finding.suspects),
        rerun=finding.rerun and shortened(finding.rerun),
    )
