"""Writing its chunks, and its unstreamed response."""

from dataclasses import replace
from functools import partial

from streamdoctor.dialects import logprobs, models, nearest
from streamdoctor.dialects.asking import objects_at, string_at
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.model import jsonio
from streamdoctor.model.answer import Answer, Kind, Part, Tokens
from streamdoctor.model.ask import ModelRequest
from streamdoctor.model.jsonio import Json

_KINDS: tuple[Kind, ...] = ("text", "reasoning", "code", "call")
_FINISH_REASONS = {"stop": "STOP", "length": "MAX_TOKENS", "filter": "SAFETY"}
HTTP_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "RESOURCE_EXHAUSTED": 429,
    "CANCELLED": 499,
    "INTERNAL": 500,
    "UNKNOWN": 500,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}
JSON_ARRAY = "json-array"


def fit(answer: Answer) -> Answer:
    """A signature is on a call or a text, and never on a thought."""
    answer = nearest.with_known_failure(answer, HTTP_STATUSES, "INTERNAL")
    parts = []
    for part in nearest.held_parts(answer, _KINDS, signed=("text", "code", "call")):
        if part.kind != "call":
            parts.append(part)
        elif part.name and (arguments := nearest.parsed_arguments(part)) is not None:
            # Arguments are sent as an object, which keeps no spacing and cannot be broken off.
            parts.append(part.with_deltas([jsonio.dumps(arguments).decode()]))
    usage = nearest.usage_of(answer)
    return replace(
        answer,
        parts=tuple(_with_texts_joined(parts)),
        usage=usage if answer.finish else _usage_of_prompt(usage),
        id=answer.id or "response_1",
        model=answer.model or nearest.MODEL,
    )


def events(answer: Answer) -> list[WireEvent]:
    contents = [content for part in answer.parts for content in _contents(part)]
    so_far = replace(answer, finish=None, usage=_usage_of_prompt(nearest.usage_of(answer)))
    *earlier, last = contents or [{"text": ""}]
    stream: list[WireEvent] = [("", _response(so_far, [content])) for content in earlier]
    stream.append(("", _response(answer, [last])))
    if answer.failure:
        stream += error_events(answer.failure.message, answer.failure.code or "INTERNAL")
    return stream


def document(answer: Answer) -> Json:
    uncut = (replace(part, cuts=()) for part in answer.parts)
    contents = [content for part in uncut for content in _contents(part)]
    return _response(answer, contents or [{"text": ""}])


def _with_texts_joined(parts: list[Part]) -> list[Part]:
    """Nothing on the wire ends a text or a reasoning, so later ones join the first."""
    joined: list[Part] = []
    places: dict[Kind, int] = {}
    for part in parts:
        if part.kind in places:
            first = joined[places[part.kind]]
            signed = replace(first, signature=part.signature or first.signature)
            joined[places[part.kind]] = signed.with_deltas(first.deltas + part.deltas)
            continue
        if part.kind in ("text", "reasoning"):
            places[part.kind] = len(joined)
        joined.append(part)
    return joined


def _response(answer: Answer, contents: list[Json]) -> Json:
    candidate: Json = {"content": {"parts": contents, "role": "model"}, "index": 0}
    if answer.finish:
        candidate["finishReason"] = _FINISH_REASONS[answer.finish]
    return {
        "candidates": [candidate],
        "usageMetadata": _usage(nearest.usage_of(answer)),
        "modelVersion": answer.model,
        "responseId": answer.id,
    }


def _contents(part: Part) -> list[Json]:
    """The entries of `content.parts` for one part. Calls and code come whole."""
    contents: list[Json]
    if part.kind == "call":
        call = {"name": part.name, "args": nearest.parsed_arguments(part)}
        if part.id:
            call["id"] = part.id
        contents = [{"functionCall": call}]
    elif part.kind == "code":
        contents = [{"executableCode": {"language": "PYTHON", "code": part.value}}]
    else:
        marks = {"thought": True} if part.kind == "reasoning" else {}
        contents = [{"text": delta, **marks} for delta in part.deltas or [""]]
    if part.signature:
        contents[-1]["thoughtSignature"] = part.signature
    if part.kind == "code":
        contents.append({"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": ""}})
    return contents


def _usage_of_prompt(usage: Tokens) -> Tokens:
    return Tokens(usage.input, 0, usage.cached)


def _usage(usage: Tokens) -> Json:
    counts: Json = {"promptTokenCount": usage.input, "totalTokenCount": usage.input + usage.output}
    unless_zero = {
        "candidatesTokenCount": usage.output - usage.reasoning,
        "cachedContentTokenCount": usage.cached,
        "thoughtsTokenCount": usage.reasoning,
    }
    counts["promptTokensDetails"] = [{"modality": "TEXT", "tokenCount": usage.input}]
    return counts | {key: count for key, count in unless_zero.items() if count}


def error_events(message: str, code: str = "INTERNAL") -> list[WireEvent]:
    return [("", {"error": {"code": HTTP_STATUSES[code], "message": message, "status": code}})]


def error_body(status: int, message: str) -> Json:
    name = next((name for name, code in HTTP_STATUSES.items() if code == status), "UNKNOWN")
    error: Json = {"code": status, "message": message, "status": name}
    if status == 429:
        error["details"] = [
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1s"}
        ]
    return {"error": error}


def variant_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    if ask.variant == JSON_ARRAY:
        # Without `alt=sse`, the events come as the elements of one JSON array.
        dialect = replace(dialect, framing="json-array")
    if 0 < models.gemini_version(ask.model) < 3:
        dialect = replace(dialect, call_id_prefix=None)
    if ask.logprobs is not None:
        dialect = replace(dialect, rewrite=partial(_with_logprobs, ask.logprobs))
    return dialect


def _with_logprobs(count: int, response: Json) -> Json:
    def entries(tokens: list[logprobs.Token]) -> list[Json]:
        return [{"token": token.text, "logProbability": token.logprob} for token in tokens]

    candidates = [dict(candidate) for candidate in objects_at(response, "candidates")]
    for candidate in candidates:
        texts = (
            string_at(part, "text") or "" for part in objects_at(candidate, "content", "parts")
        )
        if tokens := logprobs.tokens_in("".join(texts)):
            rivals = [{"candidates": entries(logprobs.likeliest(each, count))} for each in tokens]
            result = {"chosenCandidates": entries(tokens), "topCandidates": rivals if count else []}
            candidate["logprobsResult"] = result
            candidate["avgLogprobs"] = sum(token.logprob for token in tokens) / len(tokens)
    return response | {"candidates": candidates} if candidates else response
