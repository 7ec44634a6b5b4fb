"""The user's program, run in a process of its own against the stand-in."""

import contextlib
import os
import re
import shlex
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from streamdoctor.dialects.environment import allowed, no_proxy, stand_in_environment
from streamdoctor.dialects.registry import dialect_at
from streamdoctor.model import limits
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.facts import Consumed, Served, Typed, Unchecked, Unprobed
from streamdoctor.model.following import Followed
from streamdoctor.model.jsonio import Json
from streamdoctor.model.observation import Fact, Observation
from streamdoctor.model.records import Containment
from streamdoctor.model.services import GATEWAY_TOOL, ServiceOptions
from streamdoctor.model.settings import Bounds, Match
from streamdoctor.model.trace import Script
from streamdoctor.net.authority import Authority
from streamdoctor.net.server import Incoming
from streamdoctor.net.standin import StandIn
from streamdoctor.probes import node
from streamdoctor.probes.python import (
    HURRY_VARIABLE,
    PRIVATE_NAME,
    REDIRECT_VARIABLE,
    masking,
)
from streamdoctor.scenarios.made_up.tools import EVERY_TOOL, AllowedTools
from streamdoctor.storage import facts, redact
from streamdoctor.subjects import (
    attaching,
    containment,
    pauses,
    process,
    secrets,
    served,
    tunnelling,
)
from streamdoctor.subjects.access import Access
from streamdoctor.subjects.forking import ForkServer, Surveyor
from streamdoctor.subjects.providers import MadeUpProvider, Provider
from streamdoctor.subjects.stalls import StallSkipper, WentOn
from streamdoctor.subjects.workspace import Address, Workspace

if TYPE_CHECKING:
    from streamdoctor.subjects.terminal.typist import Typist

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_BOUND_OPTIONS = {
    "--stall-seconds": "stall_seconds",
    "--runaway-bytes": "runaway_bytes",
    "--timeout": "program_seconds",
}


@dataclass(frozen=True, kw_only=True)
class Launch:
    """How one run is started and watched. None of it is meant to change a verdict."""

    # None starts a fresh process.
    server: ForkServer | None = None
    running: process.Running = field(default_factory=process.Running)
    # Called once the program has cause to wait, and so needs no core.
    on_wait: Callable[[], object] = lambda: None
    # End a stall that the program would sleep through. The run may then raise WentOn.
    skips_stall: bool = False
    skips_backoff: bool = False
    surveyor: Surveyor | None = None
    # The probe is to follow these from line to line.
    follows: Followed | None = None


@dataclass(frozen=True, kw_only=True)
class Program:
    """Either a `command`, or a `target` (MODULE:FUNCTION) that streamdoctor consumes."""

    command: tuple[str, ...] = ()
    target: str | None = None
    # The target's interpreter. None: that of the active virtual environment, or else this one.
    python: str | None = None
    # If there are any, it runs at a terminal, and each is typed when it waits.
    typed: tuple[str, ...] = ()
    expect: Literal["code", "text"] | None = None
    # Under `check`: the kinds of value that it must show, and the same program not streaming.
    demands: tuple[str, ...] = ()
    unstreamed: tuple[str, ...] = ()
    # Where each run is saved as a trace.
    save_to: Path | None = None
    bounds: Bounds = field(default_factory=Bounds)
    # None sends each body at once; 1.0 is the recorded pace.
    speed: float | None = None
    access: Access = field(default_factory=Access)
    match: Match = "loose"
    # The stand-in's port. 0 is any free one.
    port: int = 0
    # The PATH arguments as given, for the command that reruns a finding.
    paths: tuple[str, ...] = ()
    # Set if it is a service, which `subjects/service/` runs. One with no command is running.
    through: ServiceOptions | None = None
    # Where it expects a model on this machine, if no probe took its call. Its first run fills this.
    local_providers: list[Address] = field(default_factory=list, compare=False)

    def __post_init__(self) -> None:
        if self.target and not all(self.target.partition(":")):
            raise StreamdoctorError(f"give the target as MODULE:FUNCTION, not `{self.target}`")
        if self.command and not self.command[0]:
            raise StreamdoctorError("the command's first word is empty; is a variable unset?")
        if not self.bounds.program_seconds > 0:  # Nor is NaN.
            raise StreamdoctorError("--timeout must be more than 0")
        if self.typed and sys.platform == "win32":
            raise StreamdoctorError("--type needs a pseudo-terminal, which Windows lacks; use WSL")
        self.access.check()

    @property
    def containment(self) -> Containment:
        """Raises CannotContain."""
        return containment.choose(self.access, self._command())

    def allowed_tools(self, named: Mapping[str, Json | None]) -> AllowedTools:
        """Any tool is harmless in a program that is contained. `named` is what `--tool` gave."""
        if self.containment != "none" and not self.access.allow_network:
            return AllowedTools(dict(named), harmless=(EVERY_TOOL,))
        # A gateway only passes on the tool that streamdoctor's own request offers.
        is_gateway = self.through and dialect_at(self.through.target.partition("?")[0])
        return AllowedTools(dict(named), harmless=(GATEWAY_TOOL,) if is_gateway else ())

    @property
    def has_own_network(self) -> bool:
        return self.containment == "sandbox" and not self.access.allow_network

    @property
    def is_isolated(self) -> bool:
        """No run can change what another sees."""
        return self.has_own_network and not self.access.shares_state

    def workspace(self, *, is_for_fork_server: bool = False) -> Workspace:
        return Workspace(self.access, self.containment, is_for_fork_server=is_for_fork_server)

    @property
    def title(self) -> str:
        """What reports call it, without the credentials in its command."""
        secrets.learn_from_command(self.command)
        address = self.through.address if self.through else ""
        return masking.masked_command(self.target or shlex.join(self.command) or address)

    def run(self, provider: Provider, launch: Launch | None = None) -> Observation:
        """Raises CannotContain if the probe had to stop the program."""
        launch = launch or Launch()
        with self.workspace() as workspace:
            seen, _ = self._run_in(workspace, provider, launch, self.local_providers)
            refused = workspace.refused()
        if seen.all(Served) or self.local_providers or not refused:
            return seen
        # It made no call, and found no server at some addresses. Its model may be at one of them.
        with self.workspace() as workspace:
            again, called_at = self._run_in(workspace, provider, launch, refused)
        called_ports = {port for _, port in called_at}
        self.local_providers[:] = [address for address in refused if address[1] in called_ports]
        return again if called_at else seen

    def takes_port(self, workspace: Workspace, port: int) -> bool:
        """Whether a model call to this port on the machine is to come to the stand-in."""
        # Under `--port`, the server there may be a gateway that calls the stand-in in its turn.
        may_be_gateway = bool(self.port) and self.containment == "none"
        return not may_be_gateway and not workspace.is_programs_port(port)

    def _run_in(
        self,
        workspace: Workspace,
        provider: Provider,
        launch: Launch,
        local_providers: Sequence[Address],
    ) -> tuple[Observation, set[Address]]:
        """Run it once. Also return those of the local providers that it called."""
        log = workspace.log
        seconds = self.bounds.program_seconds
        # From the first call on: why the process that made it has no probe, if it has none.
        unprobed: list[Unprobed] | None = None
        went_on = False
        # A stall that could use up the program's time has to take its own.
        hurries = launch.skips_stall and not self.speed and self.bounds.stall_seconds <= seconds / 2
        hurries &= not self.typed
        pausing = pauses.Pausing(pauses.for_disconnect if self.typed else None)
        typist: Typist | None = None

        def on_wait(script: Script) -> None:
            launch.on_wait()
            if hurries and script.then == "stall":
                sleeper.expect_stall(server.port)

        def on_request(request: Incoming) -> None:
            nonlocal unprobed, went_on
            secrets.learn_from_request(request)
            went_on |= sleeper.was_woken
            if typist:
                typist.note_request()
            if unprobed is None:
                why = attaching.why_unprobed(self._command(), log, server.port, workspace.sandbox)
                unprobed = [why] if why else []

        secrets.learn_from_command(self.command)
        this_run = process.Running()
        sleeper = StallSkipper(log, self.bounds.stall_seconds)
        port = launch.server.port if launch.server and workspace.has_own_network else self.port
        server = StandIn(
            lambda request: pausing.applied_to(provider.choose(request)),
            self.bounds,
            self.speed,
            mark_calls=True,
            listener=workspace.listen("127.0.0.1", port),
            on_request=on_request,
            on_wait=on_wait,
            on_slow_reader=this_run.end_all,
            bounds_once=True,
            sleeps_through=sleeper.sleeps_through if hurries else None,
            holds=pausing.holds,
            authority=Authority() if self._needs_tunnel() else None,
            passes_other_hosts=self.access.no_sandbox,
            takes_port=partial(self.takes_port, workspace),
        )
        with contextlib.ExitStack() as stack:
            if self.typed:
                typist = self._new_typist(stack, pausing, workspace)
            stack.enter_context(server)
            for address in local_providers:
                server.also_serve(workspace.listen(*address))
            environ = self._environment_of_run(server, workspace, provider)
            if launch.skips_backoff and not self.speed:
                environ[HURRY_VARIABLE] = "1"
            environ |= workspace.variables_to_follow(launch.follows)
            if launch.server:
                environ |= launch.server.variables
            if launch.surveyor:
                environ |= stack.enter_context(launch.surveyor.listening(workspace, server.port))
            command, environ = attaching.attached(self._command(), environ, workspace.scratch)
            groups = launch.running, this_run
            if typist:
                start = partial(workspace.start, command, environ | typist.variables)
                exit = typist.run(start, server.calls, seconds, *groups)
            else:
                start = partial(workspace.start, command, environ)
                # No baseline holds the output of a run on made-up answers.
                thins = isinstance(provider, MadeUpProvider)
                exit = process.run(start, seconds, *groups, thins=thins)
        pausing.restore(server.calls)
        if this_run.is_over:
            exit = replace(exit, code=None)
        workspace.check_not_stopped()
        stated = facts.read_log(log)
        if went_on:
            raise WentOn
        secrets.learn_from_probe(stated, (exit.output, exit.errors))
        probed = [*facts.parse(stated), workspace.contained(stated, exit.errors)]
        probed += unprobed or ()
        probed += typist.facts(exit.output) if typist else ()
        probed += workspace.stored(provider.scenario())
        return self._observed(provider, server, exit, probed), server.also_called_at

    def _new_typist(
        self, stack: contextlib.ExitStack, pausing: pauses.Pausing, workspace: Workspace
    ) -> "Typist":
        from streamdoctor.subjects.terminal.device import Terminal
        from streamdoctor.subjects.terminal.typist import Typist

        return Typist(stack.enter_context(Terminal()), self.typed, pausing, workspace.is_busy)

    def _observed(
        self,
        provider: Provider,
        server: StandIn,
        exit: process.Exit,
        probed: list[Fact],
    ) -> Observation:
        scenario = provider.scenario()
        consumed = next((fact for fact in probed if isinstance(fact, Consumed)), None)
        output: str | None = exit.output
        if exit.was_cut:
            limit = f"{process.OUTPUT_BYTES // limits.MIB} MiB"
            probed.append(Unchecked(why=f"output: it is over {limit}, and only its end was kept"))
        if self.target:
            output = consumed.text if consumed else None
        was_slow = any(call.was_slow for call in server.calls)
        seconds = self.bounds.runaway_seconds if was_slow else self.bounds.program_seconds
        typed = next((fact for fact in probed if isinstance(fact, Typed)), None)
        was_stopped = any(each and each.was_stopped for each in (consumed, typed))
        ran = served.ran(server, scenario, was_stopped=was_stopped).replace(
            error=consumed.error if consumed else None,
            output=output and _without_port(output, server),
            errors=_without_port(exit.errors, server),
            exit_code=exit.code,
            hung=f"{seconds:g} s" if exit.code is None else None,
            rerun=self.rerun(provider),
        )
        return Observation([*probed, *served.server_facts(server, scenario, self.bounds), ran])

    def _environment_of_run(
        self, server: StandIn, workspace: Workspace, provider: Provider
    ) -> dict[str, str]:
        environ = self.environment(server.url, workspace, provider.vendors)
        if server.authority:
            certificate = server.authority.certificate
            environ |= tunnelling.variables(server.url, certificate, environ, workspace.scratch)
        return environ

    def _needs_tunnel(self) -> bool:
        """In Python the probe redirects calls to the stand-in, and no certificate is made."""
        if self.access.allow_network or self.target:
            return False
        return not attaching.starts_python(self.command)

    def _command(self) -> tuple[str, ...]:
        if not self.target:
            return self.command
        return self.python or _active_python(), "-m", f"{PRIVATE_NAME}.target", self.target

    def environment(
        self, url: str, workspace: Workspace, providers: Collection[str | None]
    ) -> dict[str, str]:
        access = self.access
        # A proxy on loopback would carry a connection out past the probe's guard.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if access.has_real_network or name.lower() not in _PROXY_VARIABLES
        }
        collector = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{url}/v1/traces",
        }
        if inherited.get("OTEL_EXPORTER_OTLP_PROTOCOL") != "http/json":
            collector["OTEL_EXPORTER_OTLP_PROTOCOL"] = "http/protobuf"
        return {
            # Output that follows the order of a set, or the locale, would differ between runs.
            "PYTHONHASHSEED": "0",
            "PYTHONIOENCODING": "utf-8",
            # The probe would refuse the call in which `npm run` looks for a newer npm.
            "npm_config_update_notifier": "false",
            **inherited,
            **stand_in_environment(url, inherited, providers),
            **allowed(no_proxy(inherited, [each.host for each in access.servers]), inherited),
            **process.probe_environment(
                workspace.log, allow_network=access.has_real_network, content=True
            ),
            **workspace.variables(),
            **node.variables(inherited),
            **allowed(collector, inherited),
            **allowed({} if access.allow_network else {REDIRECT_VARIABLE: url}, inherited),
        }

    def rerun(self, provider: Provider) -> str:
        words = ["streamdoctor", *provider.rerun_words(self.paths)]
        options: dict[str, object] = {
            "--expect": self.expect or ",".join(self.demands) or None,
            "--unstreamed": shlex.join(self.unstreamed) or None,
            "--target": self.target,
            "--python": self.python,
            "--speed": self.speed,
            "--port": self.port or None,
        }
        if self.match != Program.match:
            options["--match"] = self.match
        for option, name in _BOUND_OPTIONS.items():
            if getattr(self.bounds, name) != getattr(Bounds, name):
                options[option] = getattr(self.bounds, name)
        for option, value in options.items():
            if value is not None:
                words += [option, str(value)]
        words += (word for line in self.typed for word in ("--type", line))
        if self.through:
            words += _without_passwords(self.through).words()
        words += self.access.words()
        if self.command:
            words += ["--", *self.command]
        return masking.masked_command(shlex.join(words))


def _without_passwords(through: ServiceOptions) -> ServiceOptions:
    steps = (step.split(None, 2) for step in through.before)
    before = tuple(" ".join([*step[:2], *map(redact.public_text, step[2:])]) for step in steps)
    return replace(through, before=before, data=through.data and redact.public_text(through.data))


def _without_port(text: str, server: StandIn) -> str:
    """The port is new in each run, and the output has to be the same."""
    port = str(server.port)
    sent = (data for call in server.calls if call.script for _, data in call.script.chunks)
    if port in text and not any(port.encode() in data for data in sent):
        return re.sub(rf"{port}(?!\d)(?:(?<!\d{port})|(?<=%3\w{port}))", "PORT", text)
    # The answer may hold the same number, which has to stay.
    return text.replace(f"127.0.0.1:{port}", "127.0.0.1:PORT")


def _active_python() -> str:
    for prefix in filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))):
        for name in ("bin/python", "Scripts/python.exe", "python.exe"):
            if Path(prefix, name).exists():
                return str(Path(prefix, name))
    return sys.executable
