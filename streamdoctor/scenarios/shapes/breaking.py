"""Answers that do not arrive whole, in every dialect."""

from dataclasses import replace

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Failure, Finish
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.trace import Response, Script
from streamdoctor.scenarios.shapes.grounds import ANY_NETWORK, FRAGMENTING, GITHUB
from streamdoctor.scenarios.shapes.shape import Evidence, Shape, shape

_HTTP = "https://www.rfc-editor.org/rfc"
_ANY_PROVIDER = Evidence("every provider", f"{_HTTP}/rfc9110#section-15", "all")
_IN_BAND = Evidence("every provider", f"{GITHUB}/traceloop/openllmetry/pull/4429", "all")
_ENDING_EARLY = Evidence(
    "servers and proxies that give up", f"{GITHUB}/vllm-project/vllm/issues/52852", "all"
)
_DAMAGING = Evidence("proxies that damage a stream", f"{GITHUB}/coder/coder/pull/26005", "all")
_LIMITING = Evidence("every provider", f"{GITHUB}/CherryHQ/cherry-studio/pull/16079", "all")
_LOOPING = Evidence(
    "a model that is stuck", "https://platform.openai.com/docs/guides/structured-outputs", "all"
)
_ANY_CALLER = ANY_NETWORK._replace(who="any caller")


def _fault(kind: str, evidence: Evidence, doc: str) -> Shape:
    return Shape(name=kind, doc=doc, evidence=evidence, fault=kind, breaks=True)


def _in_call(fault: Shape, doc: str) -> Shape:
    name = f"{fault.name}-in-call"
    return replace(fault, name=name, doc=doc, needs=("calls",), dialects=FRAGMENTING)


cut = _fault("cut", ANY_NETWORK, "The connection drops in the middle of an event.")
eof = _fault("eof", _ENDING_EARLY, "The body ends cleanly, half way through the answer.")
error = _fault("error", _IN_BAND, "The provider reports an error half way through the answer.")
malformed = _fault("malformed", _DAMAGING, "One event is not valid JSON.")
stall = _fault("stall", ANY_NETWORK, "The stream goes silent half way, and stays open.")
runaway = _fault("runaway", _LOOPING, "The model sends whitespace without end.")
http_error = _fault("http-error", _ANY_PROVIDER, "Every attempt gets status 500.")

cut_in_call = _in_call(cut, "The connection drops inside a call's arguments.")
eof_in_call = _in_call(eof, "The body ends cleanly inside a call's arguments.")
error_in_call = _in_call(error, "The provider reports an error inside a call's arguments.")
malformed_in_call = _in_call(malformed, "An event with part of a call's arguments is not JSON.")

close = _fault("close", _ANY_CALLER, "The consumer closes the stream half way.")
cancel = _fault("cancel", _ANY_CALLER, "The consumer is cancelled while it waits for an event.")
timeout = _fault("timeout", _ANY_CALLER, "The consumer times out while it waits for an event.")
disconnect = replace(
    cancel,
    name="disconnect",
    doc="A service's client leaves while the provider still has more to say.",
)

retry_after_partial = replace(
    cut,
    name="retry-after-partial",
    doc="The connection drops half way, and a retry gets the whole answer, which counts once.",
    once=True,
)


@shape(_IN_BAND._replace(url=f"{GITHUB}/vercel/ai/pull/15922"), stage="edit_answer", breaks=True)
def error_before_content(answer: Answer) -> Answer:
    """The stream opens, and reports an error before it has said anything."""
    failure = Failure(None, "The server is overloaded.")
    return replace(answer, parts=(), finish=None, failure=failure)


def _replaced(script: Script, response: Response, body: bytes) -> Script:
    return replace(script, response=response, chunks=[(None, body)], is_broken=True)


def _error_body(dialect: Dialect, status: int, message: str) -> bytes:
    if dialect.api is None:
        raise DoesNotApply("the shape of this dialect's errors is not known")
    return jsonio.dumps(dialect.api.error_body(status, message))


def _json_headers(dialect: Dialect, aws_error: str) -> dict[str, str]:
    headers = {"content-type": "application/json"}
    if dialect.framing == "eventstream":
        headers["x-amzn-errortype"] = aws_error
    return headers


@shape(
    Evidence("every provider", f"{_HTTP}/rfc6585#section-4", "all"),
    stage="edit_bytes",
    breaks=True,
    once=True,
)
def rate_limit(script: Script, dialect: Dialect) -> Script:
    """The first attempt gets status 429 with `Retry-After: 1`, and a retry gets the answer."""
    headers = _json_headers(dialect, "ThrottlingException") | {"retry-after": "1"}
    body = _error_body(dialect, 429, "Too many requests. Try again in 1s.")
    return _replaced(script, Response(429, headers), body)


@shape(_ANY_PROVIDER, stage="edit_bytes", breaks=True)
def bad_request(script: Script, dialect: Dialect) -> Script:
    """The request is refused with status 400, which no retry can mend."""
    body = _error_body(dialect, 400, "The request is not valid.")
    return _replaced(script, Response(400, _json_headers(dialect, "ValidationException")), body)


@shape(
    Evidence("proxies and load balancers", f"{_HTTP}/rfc9110#section-15.6.3"),
    stage="edit_bytes",
    breaks=True,
)
def bad_gateway(script: Script, dialect: Dialect) -> Script:
    """Every attempt gets status 502, with a page of HTML and no JSON."""
    page = b"<html>\r\n<body><h1>502 Bad Gateway</h1></body>\r\n</html>\r\n"
    # SDKs retry a 502. This lets them do it without their back-off.
    headers = {"content-type": "text/html", "retry-after-ms": "1"}
    return _replaced(script, Response(502, headers), page)


@shape(
    Evidence("some servers", f"{GITHUB}/topcheer/ggcode/issues/446"),
    stage="edit_bytes",
    breaks=True,
)
def error_under_200(script: Script, dialect: Dialect) -> Script:
    """The status is 200, and the body is one JSON error in place of a stream."""
    if dialect.framing == "eventstream":
        raise DoesNotApply("no gateway is known to do this with AWS's frames")
    body = _error_body(dialect, 500, "The upstream server had an error.")
    return _replaced(script, Response(200, {"content-type": "application/json"}), body)


@shape(
    Evidence("some gateways", f"{GITHUB}/decolua/9router/pull/3051"),
    stage="edit_bytes",
    breaks=True,
)
def empty_body(script: Script, dialect: Dialect) -> Script:
    """The status is 200, and the body is empty."""
    return replace(script, chunks=[], is_broken=True)


def _stopped(answer: Answer, finish: Finish) -> Answer:
    """The answer up to the middle of its last part."""
    *whole, last = answer.parts
    half = last.with_deltas(last.deltas[: (len(last.deltas) + 1) // 2])
    return replace(answer, parts=(*whole, half), finish=finish)


@shape(_LIMITING, "text", stage="edit_answer")
def length(answer: Answer) -> Answer:
    """The token limit ends the text half way."""
    return _stopped(answer, "length")


@shape(_LIMITING, "calls", dialects=FRAGMENTING, stage="edit_answer")
def length_in_call(answer: Answer) -> Answer:
    """The token limit ends a call's arguments half way, so they are not JSON."""
    if answer.parts[-1].kind != "call" or len(answer.parts[-1].deltas) < 2:
        raise DoesNotApply("the answer does not end with a call in fragments")
    return _stopped(answer, "length")


@shape(
    _LIMITING,
    "text",
    dialects=("openai-chat", "openai-responses", "anthropic", "gemini", "bedrock-converse"),
    stage="edit_answer",
)
def content_filter(answer: Answer) -> Answer:
    """A content filter ends the text half way."""
    return _stopped(answer, "filter")
