"""Answers that do not arrive whole, in every dialect."""

from dataclasses import replace
from functools import partial

from streamdoctor.dialects.dialect import Dialect
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Failure
from streamdoctor.model.errors import DoesNotApply
from streamdoctor.model.trace import Response, Script
from streamdoctor.scenarios.shapes.evidence import ANY_PROVIDER, FRAGMENTING, GITHUB, RFCS
from streamdoctor.scenarios.shapes.shape import Evidence, shape
from streamdoctor.scenarios.shapes.steps import error_reply, stopped_half_way

_LIMITING = Evidence("every provider", f"{GITHUB}/CherryHQ/cherry-studio/pull/16079", "all")

_reply = partial(shape, stage="edit_bytes", effect="broken")


_FAILING_AT_ONCE = Evidence(
    "every provider, though no report shows it in OpenAI's chat",
    f"{GITHUB}/vercel/ai/issues/21345",
    ("openai-responses", "anthropic", "gemini", "bedrock-converse", "ollama", "cohere"),
)


@shape(_FAILING_AT_ONCE, stage="edit_answer", effect="broken")
def error_before_content(answer: Answer) -> Answer:
    """The stream opens, and reports an error before it has said anything."""
    failure = Failure(None, "The server is overloaded.")
    return replace(answer, parts=(), finish=None, failure=failure)


def _error_body(dialect: Dialect, status: int, message: str) -> bytes:
    if dialect.api is None:
        raise DoesNotApply("the shape of this dialect's errors is not known")
    return jsonio.dumps(dialect.api.error_body(status, message))


@_reply(Evidence("every provider", f"{RFCS}/rfc6585#section-4", "all"), once=True, waits=True)
def rate_limit(script: Script, dialect: Dialect) -> Script:
    """The first attempt gets status 429 and is asked to wait a second. A retry is answered."""
    body = _error_body(dialect, 429, "Too many requests. Try again in 1s.")
    return error_reply(script, dialect, 429, body)


@_reply(ANY_PROVIDER)
def bad_request(script: Script, dialect: Dialect) -> Script:
    """The request is refused with status 400, which no retry can mend."""
    body = _error_body(dialect, 400, "The request is not valid.")
    return error_reply(script, dialect, 400, body)


@_reply(ANY_PROVIDER, once=True)
def unavailable(script: Script, dialect: Dialect) -> Script:
    """The first attempt gets status 503, or 529 from Anthropic, and a retry gets the answer."""
    status = 529 if dialect.name == "anthropic" else 503
    return error_reply(script, dialect, status, _error_body(dialect, status, "Overloaded."))


@_reply(Evidence("proxies and load balancers", f"{RFCS}/rfc9110#section-15.6.3"))
def bad_gateway(script: Script, dialect: Dialect) -> Script:
    """Every attempt gets status 502, with a page of HTML and no JSON."""
    page = b"<html>\r\n<body><h1>502 Bad Gateway</h1></body>\r\n</html>\r\n"
    # SDKs retry a 502. This lets them do it without their back-off.
    headers = {"content-type": "text/html", "retry-after-ms": "1"}
    return replace(script, response=Response(502, headers), chunks=[(None, page)])


@_reply(Evidence("some servers", f"{GITHUB}/lemonade-sdk/lemonade/pull/2975"))
def error_under_200(script: Script, dialect: Dialect) -> Script:
    """The status is 200, and the body is one JSON error in place of a stream."""
    if dialect.framing == "eventstream":
        raise DoesNotApply("no gateway is known to do this with AWS's frames")
    body = _error_body(dialect, 500, "The upstream server had an error.")
    return error_reply(script, dialect, 200, body)


@_reply(Evidence("some gateways", f"{GITHUB}/decolua/9router/pull/3051"))
def empty_body(script: Script, dialect: Dialect) -> Script:
    """The status is 200, and the body is empty."""
    return replace(script, chunks=[])


@shape(_LIMITING, "text", stage="edit_answer")
def length(answer: Answer) -> Answer:
    """The token limit ends the text half way."""
    return stopped_half_way(answer, "length")


@shape(_LIMITING, "calls", dialects=FRAGMENTING, stage="edit_answer")
def length_in_call(answer: Answer) -> Answer:
    """The token limit ends a call's arguments half way, so they are not JSON."""
    if answer.parts[-1].kind != "call" or len(answer.parts[-1].deltas) < 2:
        raise DoesNotApply("the answer does not end with a call in fragments")
    return stopped_half_way(answer, "length")


@shape(
    _LIMITING,
    "text",
    dialects=("openai-chat", "openai-responses", "anthropic", "gemini", "bedrock-converse"),
    stage="edit_answer",
)
def content_filter(answer: Answer) -> Answer:
    """A content filter ends the text half way."""
    return stopped_half_way(answer, "filter")
