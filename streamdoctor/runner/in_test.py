"""A replay inside the process of a test, with the same server, probe and rules."""

import contextlib
import gc
import os
from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from streamdoctor.decoding.reading import Reading
from streamdoctor.dialects.environment import stand_in_environment
from streamdoctor.model import facts
from streamdoctor.model.errors import DoesNotApply, StreamdoctorError
from streamdoctor.model.exchanges import Profile
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Observation
from streamdoctor.model.records import Record, ToolCall
from streamdoctor.model.settings import Bounds, Match, Settings
from streamdoctor.model.showing import Fidelity
from streamdoctor.model.trace import Trace
from streamdoctor.net.standin import StandIn
from streamdoctor.probes.python import consuming, log, session
from streamdoctor.probes.python.consuming import Consumed
from streamdoctor.rules.witness.comparing import compare_run, profile_of
from streamdoctor.runner.program_records import records_of
from streamdoctor.scenarios import reshaped
from streamdoctor.scenarios.faults import FAULTS, for_programs
from streamdoctor.scenarios.made_up.given import given_answers
from streamdoctor.scenarios.made_up.replies import Plan
from streamdoctor.scenarios.made_up.tools import AllowedTools
from streamdoctor.scenarios.recorded import Recorded, scenario_of
from streamdoctor.scenarios.scenario import Scenario, Turn
from streamdoctor.scenarios.shapes.shape import STOPS, Shape
from streamdoctor.storage import sources
from streamdoctor.storage.facts import parse
from streamdoctor.storage.load import load
from streamdoctor.subjects import served
from streamdoctor.subjects.providers import MadeUpProvider, Provider, RecordedProvider


class StreamReplay:
    """What the `stream_replay` fixture gives."""

    def __init__(
        self,
        fault: Shape | None,
        folders: Sequence[Path],
        bounds: Bounds,
        set_variable: Callable[[str, str], None],
        *,
        match: Match = "loose",
        is_live: bool = False,
        shape: str | None = None,
    ) -> None:
        """A live test is served nothing, and calls whatever its environment names."""
        self._match = match
        self._shape = shape
        self._is_live = is_live
        self._fault = fault
        self._folders = folders
        self._bounds = bounds
        self._set_variable = set_variable
        self._exits = contextlib.ExitStack()
        self._server: StandIn | None = None
        self._provider: Provider | None = None
        self._facts: list[Json] = []
        self._has_consumed = False

    def serve(self, *paths: str | os.PathLike[str], fault: str | None = None) -> None:
        """Answer from these recordings, and point the base-URL variables at the server.

        The fault, or a scenario that breaks, goes into the last of them.
        """
        if fault and self._shape:
            raise StreamdoctorError("a run has a fault or a scenario, and not both")
        if self._server:
            raise StreamdoctorError("a test has one server; give all its recordings at once")
        if fault == "all":
            raise StreamdoctorError("`all` is several runs, so give it to the marker's `faults`")
        self._fault = for_programs([fault], can_stop=True)[0] if fault else self._fault
        if self._is_live:
            if name := self._shape or self._fault:
                raise DoesNotApply(f"`{name}` does not apply to a live call")
            return
        traces = [trace for path in paths for trace in self._load(Path(path))]
        if not traces:
            raise StreamdoctorError("there is no recording to serve")
        recordings = [Recorded(Reading(trace)) for trace in traces]
        if self._shape:
            *_, scenario = reshaped.scenarios_in(self._shape, recordings, recordings, STOPS)
        else:
            scenario = scenario_of(recordings, recordings[-1], self._fault)
        self._start(RecordedProvider(scenario, self._match))

    def make_up(self, seed: int, tools: Iterable[str] = (), answers: Iterable[str] = ()) -> None:
        """Answer each request with a made-up answer in the test's scenario.

        A test has no sandbox, so only the tools that it names are called.
        """
        if self._is_live:
            raise DoesNotApply(f"`{self._shape}` does not apply to a live call")
        # Nothing says that the test will come back for a turn of text, so no shape waits for one.
        allowed = AllowedTools(dict.fromkeys(tools))
        plan = Plan(
            name=self._shape or "plain",
            seed=seed,
            reaches_text=False,
            tools=allowed,
            answers=given_answers(answers),
        )
        self._start(MadeUpProvider(plan))

    @property
    def tools_left_out(self) -> list[str]:
        """The tools that the test offered, and that were not called since it named none."""
        return self._provider.tools_left_out if isinstance(self._provider, MadeUpProvider) else []

    def _start(self, provider: Provider) -> None:
        self._provider = provider
        if self._shape and (stop := reshaped.stop_in(self._shape)):
            self._fault = FAULTS[stop]
        self._server = self._exits.enter_context(
            StandIn(provider.choose, self._bounds, mark_calls=True)
        )
        for name, value in stand_in_environment(self.url, os.environ, provider.vendors).items():
            self._set_variable(name, value)

    @property
    def url(self) -> str:
        """The server's origin, without `/v1`."""
        return self._serving()[0].url

    @property
    def fault(self) -> str | None:
        """Such as `cut` or `close@last`. None on the clean run."""
        return str(self._fault) if self._fault else None

    @property
    def scenario(self) -> str | None:
        """Such as `index-absent`. None if the marker names no scenario."""
        return self._shape

    @property
    def is_whole(self) -> bool:
        """A consumer gets the whole answer in this run: it is clean, or a legal variation."""
        return not self._turn().is_broken

    @property
    def text(self) -> str:
        """The text that is sent in this run."""
        return self._turn().reading.expected.joined("text")

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """The calls of every answer that has been sent whole so far."""
        whole = (turn for turn in self._streams_sent() if not turn.is_broken)
        return tuple(call for turn in whole for call in turn.reading.expected.tool_calls())

    @property
    def code(self) -> tuple[str, ...]:
        """The programs for a code interpreter that are sent in this run."""
        return self._turn().reading.expected.code()

    def consume(self, stream: Iterable[Any]) -> Consumed:
        """Read to the end, or close where the fault says. An exception is kept, not raised."""
        self._has_consumed = True
        if self._fault and self._fault.stop in ("cancel", "timeout"):
            raise DoesNotApply(f"`{self._fault}` does not apply: the iterator is not async")
        return consuming.consume(stream)

    async def aconsume(self, stream: AsyncIterable[Any]) -> Consumed:
        """The same for an async iterator, which can also be cancelled or timed out."""
        self._has_consumed = True
        return await consuming.consume_async(stream)

    @contextlib.contextmanager
    def watching(self, *, allow_network: bool) -> Iterator[None]:
        session.begin(log.Options(self._facts.append, allow_network))
        try:
            yield
        except Exception:
            self._check_fault_was_applied()
            raise
        finally:
            gc.collect()
            session.end()
        self._check_fault_was_applied()

    def _check_fault_was_applied(self) -> None:
        """Only streamdoctor's own consumer can stop. Any other just meets a stall."""
        if self._fault and self._fault.stop and not self._has_consumed:
            raise DoesNotApply(f"`{self._fault}` does not apply without consume() or aconsume()")
        made_up = self._provider
        if isinstance(made_up, MadeUpProvider) and made_up.requests and not made_up.was_shaped:
            raise DoesNotApply(f"`{self._shape}` does not apply to the test's requests")

    def _streams_sent(self) -> list[Turn]:
        server, scenario = self._serving()
        by_script = {id(turn.script): turn for turn in scenario.turns}
        sent = (by_script.get(id(call.script)) for call in server.calls)
        return [turn for turn in sent if turn and turn.script.trace.streamed]

    def _turn(self) -> Turn:
        """In a scenario, the last stream that was sent. Otherwise the one with the fault."""
        if self._shape and (sent := self._streams_sent()):
            return sent[-1]
        if isinstance(self._provider, MadeUpProvider):
            raise StreamdoctorError("an answer is made up for its request; ask for a stream first")
        return self._serving()[1].turn

    def records(self, settings: Settings) -> list[Record]:
        server, scenario = self._serving()
        if not any(call.script or call.changed for call in server.calls):
            miss = next(
                (call.miss for call in server.calls), "a client made earlier has another URL"
            )
            what = (
                "can be answered"
                if isinstance(self._provider, MadeUpProvider)
                else "a recording answers"
            )
            raise StreamdoctorError(f"the test made no call that {what}: {miss}")
        probed = parse(self._facts)
        consumed = next((fact for fact in probed[::-1] if isinstance(fact, facts.Consumed)), None)
        ran = served.ran(server, scenario, was_stopped=bool(consumed and consumed.was_stopped))
        ran = ran.replace(exit_code=0, error=consumed.error if consumed else None)
        if consumed:
            ran = ran.replace(output=consumed.text)
        seen = Observation([*probed, *served.server_facts(server, scenario, self._bounds), ran])
        if ran.is_whole:
            seen = Observation([*seen, _profile_of(seen, self.text)])
        return list(records_of(scenario.stream, seen, settings))

    def close(self) -> None:
        self._exits.close()

    def _serving(self) -> tuple[StandIn, Scenario]:
        if self._is_live:
            raise DoesNotApply("a live test has no recording to compare with")
        if self._server is None or self._provider is None:
            raise StreamdoctorError(
                "nothing is served: call serve(PATH), or give the marker a path"
            )
        return self._server, self._provider.scenario()

    def _load(self, path: Path) -> Iterator[Trace]:
        found = next((folder / path for folder in self._folders if (folder / path).exists()), path)
        for source in sources.find([str(found)]):
            try:
                yield from load(source)
            except StreamdoctorError as error:
                raise StreamdoctorError(f"{source.path}: {error}") from None


def _profile_of(seen: Observation, text: str) -> Profile:
    """Make a profile from a test's one run. If it shows most of a text, it must show all."""
    # Its clean run is another test, which shows whether it fails there too.
    profile, comparison = profile_of([seen]).replace(has_failed=False), compare_run(seen)
    words, output = text.split(), seen.ran.output or ""
    if sum(word in output for word in words) * 2 <= len(words):
        return profile
    kinds = (kind for kind in comparison.shown if kind.startswith("text") and "beside" not in kind)
    expected = {kind: int(comparison.at_most.get(kind, Fidelity.WORDS)) for kind in kinds}
    return profile.replace(shown=profile.shown | expected)
