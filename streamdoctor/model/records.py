"""What a run produces. Each record with a `type` is one line of `--json` output.

Fields are only ever added: scripts depend on these names.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

Outcome = Literal["completed", "incomplete", "failed", "truncated", "aborted", "unknown"]
Severity = Literal["error", "warning", "info"]
SubjectName = Literal["stream", "legacy", "reference", "program"]
EngineName = Literal["legacy", "reference"]
EngineChoice = Literal["reference", "legacy", "both"]
# What keeps a program from doing harm. The probe does where the system allows no sandbox.
Containment = Literal["sandbox", "probe", "none"]

# The `source` and `name` of what `check` sends, which is in no file.
CHECK = "check"
# The `subject` of a difference between what went into a service and what came out.
SERVICE = "service"
# A baseline stores results, and storage/upgrade.py reads those of earlier versions.
RESULT_VERSION = 2
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "error")
# The outcomes of a stream that is not known to have broken.
UNBROKEN: tuple[Outcome, ...] = ("completed", "incomplete", "unknown")


def fails(severity: Severity, fail_on: Severity) -> bool:
    return SEVERITIES.index(severity) >= SEVERITIES.index(fail_on)


@dataclass(frozen=True)
class ToolCall:
    """A call that the client must run. Arguments that do not parse stay a string."""

    id: str | None
    name: str
    arguments: Any


@dataclass(frozen=True)
class Usage:
    """The last value of the provider's own counters; null for one never sent."""

    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True)
class Span:
    """A span and those inside it, without ids or times."""

    name: str
    status: Literal["unset", "ok", "error"]
    attributes: dict[str, Any]
    error: str | None = None
    children: tuple["Span", ...] = ()


@dataclass(frozen=True)
class Lifecycle:
    """Whether each thing happened without a finalizer's help; null where it was not checked."""

    cleanup_ran: bool | None
    iterator_closed: bool | None
    response_closed: bool | None


@dataclass(frozen=True)
class Timing:
    """Seconds from the request to the first content, the longest pause in it, and its rate."""

    time_to_first_token: float | None
    longest_gap: float | None
    tokens_per_second: float | None


@dataclass(frozen=True)
class Found:
    """A finding without its line or its words, which may change while the fault stays."""

    rule: str
    severity: Severity
    file: str | None
    function: str | None
    count: int
    # For `request-changed`: it differs if the request changes once more.
    digest: str | None = None


@dataclass(frozen=True, kw_only=True)
class Result:
    """What one engine made of one stream under one fault."""

    type: Literal["result"] = "result"
    version: int = RESULT_VERSION
    source: str
    name: str
    index: int
    fault: str | None
    subject: EngineName
    engine: EngineName
    merge: Literal["marker", "prefix"]
    dialect: str | None
    model: str | None
    events: int
    outcome: Outcome
    text: str
    reasoning: str
    refusal: str
    tool_calls: tuple[ToolCall, ...]
    code: tuple[str, ...]
    usage: Usage
    timing: Timing | None
    span: Span
    lifecycle: Lifecycle
    # The provider's seals on the reasoning, which a client has to send back.
    signatures: tuple[str, ...] = ()
    # `usage` with the cached and reasoning tokens that the provider counts apart. Null if none.
    whole_usage: Usage | None = None
    # Calls of tools that the protocol defines: Responses' shell, patch and computer tools.
    builtin_calls: tuple[ToolCall, ...] = ()

    @property
    def is_unchecked(self) -> bool:
        """With no dialect, nothing shows whether the answer is right."""
        return self.dialect is None and self.outcome in ("unknown", "aborted") and self.events > 0


@dataclass(frozen=True, kw_only=True)
class ProgramResult:
    """One run of the user's program. `dialect` and `outcome` describe the stream it was sent."""

    type: Literal["result"] = "result"
    version: int = RESULT_VERSION
    source: str
    name: str
    index: int
    fault: str | None
    subject: Literal["program"] = "program"
    engine: None = None
    dialect: str | None
    outcome: Outcome | None
    output: str | None
    exit_code: int | None
    spans: tuple[Span, ...]
    lifecycle: Lifecycle
    not_checked: tuple[str, ...]
    findings: tuple[Found, ...] = ()
    # How many calls were answered. None after a broken stream, where retries may vary.
    calls: int | None = None
    # None in a run that was recorded, or that an earlier release saved.
    containment: Containment | None = None
    # The files that it wrote, and the files and folders that it removed, in its sandbox.
    written: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    # The tools that the answers called.
    tools_called: tuple[str, ...] = ()
    # Under `check`, how many kinds of call it makes on ordinary answers.
    kinds_of_call: int | None = None
    # Under `check`, the kinds of value that it was sent and showed, and those that it did not show.
    compared: tuple[str, ...] = ()
    unshown: tuple[str, ...] = ()

    @property
    def is_unchecked(self) -> bool:
        """In whole or in part."""
        return bool(self.not_checked)


@dataclass(frozen=True)
class Suspect:
    """A line that may be the cause of a finding, and what it was seen to do."""

    file: str
    line: int
    function: str
    source: str
    why: str


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One rule that fired. `count` says how often; the place is that of the first time."""

    type: Literal["finding"] = "finding"
    source: str
    index: int
    fault: str | None
    subject: SubjectName
    rule: str
    severity: Severity
    message: str
    help: str
    event: int | None = None
    event_type: str | None = None
    line: int | None = None
    location: str | None = None
    blame: str | None = None
    count: int = 1
    evidence: tuple[str, ...] = ()
    rerun: str | None = None
    # False if it does not fail the run: it is accepted, or the legacy engine ran to be compared.
    counted: bool = True
    # The function that holds `location`.
    function: str | None = None
    accepted: bool = False
    # Who sends the shape that `fault` names. Null where `fault` is no shape.
    sent_by: str | None = None
    # Which call it is about, if a program under `check` makes several kinds.
    call: str | None = None
    # The rule of another finding in its run that has the same cause. Reports show the two as one.
    follows_from: str | None = None
    # Whether the API's own provider sends its shape to this request. Null where `sent_by` is.
    is_official: bool | None = None
    # Under `check`, the first finding of a cause may have up to three, with the likeliest first.
    suspects: tuple[Suspect, ...] = ()

    @property
    def is_gap(self) -> bool:
        """It says that something was not checked, and not that something is wrong."""
        return self.rule == "not-checked"


@dataclass(frozen=True, kw_only=True)
class Gone:
    """An accepted finding that its scenario no longer gives."""

    type: Literal["gone"] = "gone"
    rule: str
    file: str | None
    function: str | None
    name: str
    index: int
    fault: str | None
    subject: str


@dataclass(frozen=True, kw_only=True)
class Difference:
    """One field that two results disagree on. Field `result` means that one side has none."""

    type: Literal["difference"] = "difference"
    source: str
    index: int
    fault: str | None
    subject: str
    field: str
    old: Any
    new: Any
    event: int | None = None


@dataclass(frozen=True, kw_only=True)
class Event:
    """One event of a stream. `data` is its parsed JSON, or else its text."""

    type: Literal["event"] = "event"
    source: str
    index: int
    fault: str | None
    event: int
    name: str | None
    line: int | None
    time: float | None
    data: Any


@dataclass(frozen=True, kw_only=True)
class Problem:
    """An input that could not be processed. The other inputs still are."""

    type: Literal["problem"] = "problem"
    source: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Skipped:
    """A file in a folder that holds no stream, or a recording that a program did not ask for."""

    type: Literal["skipped"] = "skipped"
    source: str
    message: str
    is_unused: bool = False


@dataclass(kw_only=True)
class Summary:
    """The last record. `uncounted` findings are about a legacy engine that was not under test."""

    type: Literal["summary"] = "summary"
    streams: int = 0
    errors: int = 0
    warnings: int = 0
    differences: int = 0
    infos: int = 0
    uncounted: int = 0
    skipped: int = 0
    problems: int = 0
    # The runs of a program.
    runs: int = 0
    accepted: int = 0
    gone: int = 0
    by_rule: dict[str, int] = field(default_factory=dict)
    by_dialect: dict[str, int] = field(default_factory=dict)
    by_model: dict[str, int] = field(default_factory=dict)
    time_to_first_token: dict[str, float] | None = None


Record = Result | ProgramResult | Finding | Difference | Event | Gone | Problem | Skipped
