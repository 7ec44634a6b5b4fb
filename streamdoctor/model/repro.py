"""What `--repro` knows of one cause, from which its test and its report are written."""

from dataclasses import dataclass, field
from typing import Any, Literal

from streamdoctor.model.records import Finding

Claim = Literal[
    "succeeds",
    "ends",
    "tells",
    "tells-client",
    "shows-words",
    "shows-exactly",
    "shows-once",
    "shows-count",
    "sends-text",
    "sends-calls",
    "names-calls",
    "answers-calls",
    "logs-nothing",
]


@dataclass(frozen=True)
class Assertion:
    """What holds once the bug is mended."""

    claim: Claim
    expected: Any = None


@dataclass(frozen=True)
class CannedReply:
    # Of the request that it answers.
    path: str
    is_stream: bool
    status: int
    content_type: str
    chunks: tuple[bytes, ...]
    then: str


@dataclass(frozen=True, kw_only=True)
class CannedRequest:
    """What a service is asked. `{port}`, `{upstream}` and `{marker}` may stand in any text."""

    method: str
    url: str
    headers: dict[str, str]
    body: str
    # The service's own, or 0 if it takes any.
    port: int
    # 2 if the bug shows at a second question.
    times: int
    # Of the response.
    framing: str


@dataclass(frozen=True, kw_only=True)
class ReproTest:
    command: tuple[str, ...]
    # The lines of its standard input, and the request if it is a service.
    typed: tuple[str, ...] = ()
    request: CannedRequest | None = None
    # The command's folder, from the test's own.
    folder: str
    # Those to set. `{url}` stands for the test's server.
    variables: dict[str, str]
    replies: tuple[CannedReply, ...]
    # For a failure: the same conversation, in which nothing fails.
    whole_replies: tuple[CannedReply, ...] = ()
    assertion: Assertion
    runs_tools: bool = False
    # The command changes files of the project, so it is run in a copy.
    is_in_a_copy: bool = False
    # What the run may do outside a sandbox. The test waits for consent to any.
    effects: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Repro:
    # With no prompt, key or local path.
    finding: Finding
    dialect: str | None
    # What the scenario sends, in a sentence.
    sentence: str
    # The reply that shows the bug.
    reply: CannedReply
    versions: dict[str, str] = field(default_factory=dict)
    test: ReproTest | None = None
    why_no_test: str | None = None
