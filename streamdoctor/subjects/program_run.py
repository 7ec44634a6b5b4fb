"""One run of a program against the stand-in, as facts."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from streamdoctor.dialects import environment as providers
from streamdoctor.model import spans
from streamdoctor.model.errors import StreamdoctorError
from streamdoctor.model.jsonio import Json
from streamdoctor.model.settings import Bounds
from streamdoctor.net.standin import Call, StandIn
from streamdoctor.probes import python as probe
from streamdoctor.probes.python import masking
from streamdoctor.scenarios.recorded import Serving
from streamdoctor.subjects import process as runner
from streamdoctor.subjects.program import Program

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


@dataclass(frozen=True)
class Run:
    facts: list[Json]
    calls: list[Call]
    # For a target, `output` is the text that its iterator gave.
    output: str | None
    exit_code: int | None
    errors: str

    @property
    def consumed(self) -> Json:
        """What a target's iterator did. Empty for a command."""
        return next((fact for fact in self.facts if fact["what"] == "consumed"), {})

    @property
    def result(self) -> tuple[object, ...]:
        return self.output, self.exit_code, self.consumed.get("error")

    @property
    def last_error(self) -> str:
        return self.errors.strip().rpartition("\n")[2]

    def used(self, serving: Serving) -> bool:
        return any(call.script is serving.script for call in self.calls)


def run_once(servings: list[Serving], program: Program) -> Run:
    scripts = [serving.script for serving in servings]
    with tempfile.TemporaryDirectory(prefix="streamdoctor-") as scratch:
        facts_path = Path(scratch, "facts.jsonl")
        with StandIn(scripts, program.bounds, program.speed, mark_calls=True) as server:
            environ = _environment(server.url, facts_path, program.allow_network)
            exit = runner.run(_command(program), environ, program.bounds.program_seconds)
        facts = runner.read_facts(facts_path)
    facts += server_facts(server, servings, program.bounds)
    masking.learn_environment()
    # The port is new in each run, and the output has to be the same.
    address = server.url.partition("//")[2]
    output: str | None = masking.masked_text(exit.output).replace(address, "127.0.0.1:PORT")
    if program.target:
        output = next((fact.get("text") for fact in facts if fact["what"] == "consumed"), None)
    return Run(facts, server.calls, output, exit.code, masking.masked_text(exit.errors))


def run_fact(struck: Serving, consumed: Json) -> Json:
    trace = struck.script.trace
    was_stopped = bool(consumed.get("was_stopped"))
    return {
        "what": "run",
        "name": trace.name,
        "index": trace.index,
        "fault": str(struck.fault) if struck.fault else None,
        "event": struck.event,
        "outcome": struck.outcome_if_stopped if was_stopped else struck.outcome,
        "is_healthy": struck.is_healthy and not struck.fault,
        "was_stopped": was_stopped,
        "error": consumed.get("error"),
    }


def server_facts(server: StandIn, servings: list[Serving], bounds: Bounds) -> Iterator[Json]:
    for call in server.calls:
        if call.miss:
            yield {
                "what": "unchecked",
                "why": f"{call.method} {call.path}: no recording answers it",
            }
        for number, serving in enumerate(servings):
            if call.script is serving.script:
                yield _call_fact(call, number, serving, bounds)
    for content_type, body in server.otlp:
        try:
            for linked in spans.read_export(content_type, body):
                span = asdict(linked.span)
                del span["children"]
                yield {"what": "exported", "id": linked.id, "parent": linked.parent, "span": span}
        except StreamdoctorError as error:
            yield {"what": "unchecked", "why": f"spans: {error}"}


def _call_fact(call: Call, number: int, serving: Serving, bounds: Bounds) -> Json:
    script = serving.script
    has_failure = script.response.status >= 400 or serving.error_end is not None
    limits = {"stall": f"{bounds.stall_seconds:g} s", "runaway": f"{bounds.runaway_bytes:,} bytes"}
    return {
        "what": "call",
        "call": call.number,
        "recording": number,
        "error_end": serving.error_end,
        "is_truncated": serving.outcome == "truncated" and script.then == "end",
        "has_failed": call.reached_bound
        or ((has_failure or script.then == "cut") and not call.client_left),
        "bound": {"kind": script.then, "limit": limits[script.then]}
        if call.reached_bound
        else None,
    }


def _command(program: Program) -> tuple[str, ...]:
    if not program.target:
        return program.command
    return program.python or _active_python(), "-m", f"{probe.PRIVATE_NAME}.target", program.target


def _active_python() -> str:
    for prefix in filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX"))):
        for name in ("bin/python", "Scripts/python.exe", "python.exe"):
            if Path(prefix, name).exists():
                return str(Path(prefix, name))
    return sys.executable


def _environment(url: str, facts_path: Path, allow_network: bool) -> Mapping[str, str]:
    # A proxy on loopback would carry a connection out past the probe's guard.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if allow_network or name.lower() not in _PROXY_VARIABLES
    }
    return {
        # Output that follows the order of a set, or the locale, would differ between runs.
        "PYTHONHASHSEED": "0",
        "PYTHONIOENCODING": "utf-8",
        **inherited,
        **providers.stand_in_environment(url, inherited),
        **runner.probe_environment(facts_path, allow_network=allow_network, content=True),
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{url}/v1/traces",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    }
