"""Shapes that are particular to Gemini, from Google AI or Vertex AI."""

import json
from copy import deepcopy
from dataclasses import replace
from functools import partial

from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.model.answer import Answer
from streamdoctor.model.jsonio import Json
from streamdoctor.model.trace import Script
from streamdoctor.scenarios.shapes import steps
from streamdoctor.scenarios.shapes.public_streams import FIREBASE, RIG, RUBY_LLM, VERCEL
from streamdoctor.scenarios.shapes.shape import Evidence, Shape, shape
from streamdoctor.scenarios.shapes.steps import WireEvents, fields, values

_OWN = ("gemini",)
_shape = partial(shape, dialects=_OWN)

_VERTEX_CALL = Evidence(
    "Vertex AI",
    f"{RUBY_LLM}/chat_function_calling_vertexai_gemini-2_5-flash_can_use_tools_with_multi-turn"
    "_streaming_conversations.yml",
    _OWN,
)
_VERTEX_THINKING = Evidence(
    "Vertex AI",
    f"{RUBY_LLM}/chat_with_extended_thinking_vertexai_gemini-3-flash-preview_streams_thinking"
    "_content_when_available.yml",
    _OWN,
)
_SEARCHING = Evidence(
    "Gemini, with search", "https://github.com/BerriAI/litellm/pull/29167", _OWN, only_with="search"
)
_EMPTY_PARTS = f"{FIREBASE}/googleai/streaming-success-empty-parts.txt"


def _candidates(events: WireEvents) -> list[Json]:
    return [candidate for value in values(events) for candidate in value.get("candidates", ())]


def _parts(event: WireEvent) -> list[Json]:
    contents = (candidate.get("content", {}) for candidate in _candidates([event]))
    return [part for content in contents for part in content.get("parts", ())]


def _has_call(event: WireEvent) -> bool:
    return any("functionCall" in part for part in _parts(event))


def _unfinished(event: WireEvent, content: Json | None) -> WireEvent:
    """A copy of a chunk with other content, or none, and without its finish reason."""
    copy = deepcopy(event)
    for candidate in _candidates([copy]):
        steps.leave_out(candidate, "content", "finishReason")
        if content:
            candidate["content"] = content
    return copy


def _content(*parts: Json) -> Json:
    return {"parts": list(parts), "role": "model"}


def _with_finish_apart(events: WireEvents, content: Json | None) -> WireEvents:
    """The finish reason moves to a chunk of its own, which has this content."""
    last = events[-1]
    for candidate in _candidates([last]):
        if "finishReason" in candidate:
            ending = _unfinished(last, content)
            _candidates([ending])[0]["finishReason"] = candidate.pop("finishReason")
            events.append(ending)
    return events


# Calls


@_shape(
    Evidence(
        "Gemini",
        "https://github.com/Arize-ai/openinference/blob/1fe497f1d9/python/instrumentation"
        "/openinference-instrumentation-google-genai/tests/cassettes/test_instrumentation"
        "/test_response_with_multiple_tool_calls%5BTrue%5D.yaml",
        _OWN,
    ),
    "two-calls",
)
def calls_in_one_chunk(events: WireEvents) -> WireEvents:
    """Two calls are parts of the same chunk."""
    edited: WireEvents = []
    for event in events:
        if edited and _has_call(edited[-1]) and _has_call(event):
            _candidates([event])[0]["content"] = _content(*_parts(edited.pop()), *_parts(event))
        edited.append(event)
    return edited


call_ids_absent = Shape(
    name="call-ids-absent",
    doc="Calls have no id, so only their order tells two calls of one tool apart.",
    evidence=_VERTEX_CALL,
    dialects=_OWN,
    needs=("calls",),
    edit_answer=steps.without_call_ids,
    may_be_usual=True,
)
signature_on_call = replace(
    call_ids_absent,
    name="signature-on-call",
    doc="The first call has a `thoughtSignature`, which has to be sent back with it.",
    evidence=_VERTEX_CALL._replace(only_with="thinking"),
    needs=("calls", "signature"),
    edit_answer=None,
)


@_shape(Evidence("Gemini", "https://ai.google.dev/api/generate-content", _OWN), "text-beside-calls")
def text_in_call_chunk(events: WireEvents) -> WireEvents:
    """The end of the text and the first call are parts of the same chunk."""
    at = next((at for at, event in enumerate(events) if _has_call(event)), 0)
    if at:
        parts = _parts(events.pop(at - 1)) + _parts(events[at - 1])
        _candidates([events[at - 1]])[0]["content"] = _content(*parts)
    return events


@_shape(
    Evidence("Gemini", "https://github.com/anomalyco/opencode/pull/43111", _OWN), "no-arguments"
)
def arguments_absent(events: WireEvents) -> WireEvents:
    """A call with no arguments has no `args`."""
    for part in (part for event in events for part in _parts(event)):
        if part.get("functionCall", {}).get("args") == {}:
            del part["functionCall"]["args"]
    return events


@_shape(
    Evidence(
        "Vertex AI, when asked to stream arguments",
        f"{VERCEL}/google/src/__fixtures__/google-stream-tool-call-arguments.chunks.txt",
        _OWN,
        only_with="partial-arguments",
    ),
    "calls",
)
def partial_arguments(events: WireEvents) -> WireEvents:
    """A call opens with its name, its strings come as `partialArgs`, and an empty call ends it."""
    edited: WireEvents = []
    for event in events:
        parts = _parts(event)
        if len(parts) == 1 and _has_only_strings(parts[0].get("functionCall", {}).get("args")):
            call = parts[0]["functionCall"]
            arguments = call.pop("args")
            call["willContinue"] = True
            edited.append(_unfinished(event, _content(parts[0])))
            for key, text in arguments.items():
                for piece in _pieces(f"$.{key}", text):
                    going_on = {"partialArgs": [piece], "willContinue": True}
                    edited.append(_unfinished(event, _content({"functionCall": going_on})))
            _candidates([event])[0]["content"] = _content({"functionCall": {}})
        edited.append(event)
    return edited


def _has_only_strings(arguments: Json | None) -> bool:
    if not arguments:
        return False
    return all(key.isidentifier() and isinstance(text, str) for key, text in arguments.items())


def _pieces(path: str, text: str) -> list[Json]:
    half = len(text) // 2
    return [
        {"jsonPath": path, "stringValue": text[:half], "willContinue": True},
        {"jsonPath": path, "stringValue": text[half:]},
    ]


# Chunks


@_shape(_VERTEX_THINKING._replace(only_with="thinking"), "text", "signature")
def signature_on_empty_text(events: WireEvents) -> WireEvents:
    """The last chunk has an empty text, which carries the `thoughtSignature`."""
    is_finished = any("finishReason" in candidate for candidate in _candidates(events[-1:]))
    for part in _parts(events[-1]):
        if is_finished and "text" in part and "thoughtSignature" in part:
            signed = {"text": "", "thoughtSignature": part.pop("thoughtSignature")}
            return _with_finish_apart(events, _content(signed))
    return events


@_shape(
    Evidence("Gemini", "https://github.com/deepset-ai/haystack-core-integrations/pull/3823", _OWN)
)
def finish_alone(events: WireEvents) -> WireEvents:
    """`STOP` comes after the text or the calls, in a chunk whose text is empty."""
    return _with_finish_apart(events, _content({"text": ""}))


@_shape(Evidence("Gemini", "https://github.com/symfony/ai/pull/1610", _OWN))
def parts_absent(events: WireEvents) -> WireEvents:
    """The last chunk has the finish reason, and a `content` with no `parts`."""
    return _with_finish_apart(events, {"role": "model"})


@_shape(_SEARCHING)
def content_absent(events: WireEvents) -> WireEvents:
    """A chunk half way has a candidate with grounding metadata and no `content`."""
    half = len(events) // 2
    grounding = _unfinished(events[half], None)
    for candidate in _candidates([grounding]):
        candidate["groundingMetadata"] = {"webSearchQueries": [steps.SOURCE_TITLE]}
        events.insert(half, grounding)
    return events


@_shape(_SEARCHING._replace(only_with="sources"), "prose")
def citations(events: WireEvents) -> WireEvents:
    """The last chunk has grounding metadata, which cites two pages."""
    pages = [{"web": {"uri": url, "title": title}} for url, title in steps.SOURCES.items()]
    support = {"segment": {"endIndex": 1}, "groundingChunkIndices": list(range(len(pages)))}
    for candidate in _candidates(events[-1:]):
        candidate["groundingMetadata"] = {"groundingChunks": pages, "groundingSupports": [support]}
    return events


@_shape(
    Evidence("any server, as the API's types allow", "https://ai.google.dev/api/generate-content")
)
def optional_fields_absent(events: WireEvents) -> WireEvents:
    """Chunks have candidates alone: no usage, no id and no model."""
    for value in values(events):
        steps.leave_out(value, "usageMetadata", "responseId", "modelVersion")
    return events


@_shape(
    Evidence(
        "Gemini, while it thinks",
        "https://github.com/looplj/axonhub/pull/645",
        _OWN,
        only_with="thinking",
    )
)
def candidates_absent(events: WireEvents) -> WireEvents:
    """The first chunk has usage and no `candidates`."""
    first = deepcopy(fields(events[0]))
    if first.pop("candidates", None):
        events.insert(0, ("", first))
    return events


@_shape(Evidence("Gemini's image models", _EMPTY_PARTS, _OWN, only_with="images"), "prose")
def part_without_text(events: WireEvents) -> WireEvents:
    """The last part is an image, which has `inlineData` and no `text`."""
    pixel = "R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUQAOw=="
    image = {"inlineData": {"mimeType": "image/gif", "data": pixel}}
    return _with_finish_apart(events, _content(image))


@_shape(
    Evidence(
        "Gemini, after it runs code",
        f"{RIG}/gemini/stream_terminal_matrix"
        "/two_terminal_stream_unicode_answer_after_the_first_finish.yaml",
        _OWN,
        only_with="code",
    )
)
def finish_repeated(events: WireEvents) -> WireEvents:
    """An early chunk already says `STOP`, and more of the answer follows."""
    candidates = _candidates(events)
    if candidates and candidates[-1].get("finishReason") == "STOP":
        candidates[0]["finishReason"] = "STOP"
    return events


@_shape(_VERTEX_THINKING)
def index_absent(events: WireEvents) -> WireEvents:
    """The candidate has no `index`."""
    for candidate in _candidates(events):
        steps.leave_out(candidate, "index")
    return events


# Usage


@_shape(Evidence("Gemini", _EMPTY_PARTS, _OWN), "usage")
def usage_running(events: WireEvents) -> WireEvents:
    """Every chunk counts all the tokens so far."""
    usages = [value["usageMetadata"] for value in values(events) if "usageMetadata" in value]
    for number, usage in enumerate(usages[:-1], 1):
        so_far = usages[-1].get("candidatesTokenCount", 0) * number // len(usages)
        usage["candidatesTokenCount"] = so_far
        usage["totalTokenCount"] = usage.get("promptTokenCount", 0) + so_far
    return events


@_shape(_VERTEX_THINKING, "usage")
def usage_at_end(events: WireEvents) -> WireEvents:
    """Until the last chunk, `usageMetadata` is there but has no counts."""
    for value in [value for value in values(events) if "usageMetadata" in value][:-1]:
        value["usageMetadata"] = {"trafficType": "ON_DEMAND"}
    return events


# Filters and failures


def _blocked(answer: Answer) -> Answer:
    return steps.filtered(steps.without_parts(answer))


@_shape(
    Evidence("Gemini", f"{FIREBASE}/googleai/streaming-failure-prompt-blocked-safety.txt", _OWN),
    "text",
    edit_answer=_blocked,
)
def prompt_blocked(events: WireEvents) -> WireEvents:
    """The only chunk has `promptFeedback` with a `blockReason`, and no candidates."""
    return [("", {"promptFeedback": {"blockReason": "SAFETY"}})]


@_shape(
    Evidence("Gemini", f"{FIREBASE}/googleai/streaming-failure-recitation-no-content.txt", _OWN),
    "prose",
    edit_answer=steps.filtered,
)
def recitation(events: WireEvents) -> WireEvents:
    """The text is stopped by `RECITATION`, on a candidate with no `content`."""
    for candidate in _candidates(events):
        if candidate.get("finishReason") == "SAFETY":
            candidate["finishReason"] = "RECITATION"
    return _with_finish_apart(events, None)


@_shape(
    Evidence("Gemini", "https://github.com/Portkey-AI/gateway/pull/1705", _OWN),
    "calls",
    effect="broken",
)
def malformed_call(events: WireEvents) -> WireEvents:
    """No call comes, and the only sign of failure is the finish `MALFORMED_FUNCTION_CALL`."""
    ending = _unfinished(events[-1], {"role": "model"})
    for candidate in _candidates([ending]):
        candidate["finishReason"] = "MALFORMED_FUNCTION_CALL"
    return [*(event for event in events[:-1] if not _has_call(event)), ending]


@_shape(
    Evidence("Vertex AI", f"{FIREBASE}/vertexai/streaming-failure-error-mid-stream.txt", _OWN),
    "failure",
    stage="edit_bytes",
    effect="broken",
)
def bare_error(script: Script, dialect: Dialect) -> Script:
    """Half way comes an error as several lines of JSON with no `data:`, which SSE ignores."""
    chunks = list(script.chunks)
    time, data = chunks[-1]
    if data.startswith(b'data: {"error"'):
        error = json.loads(data.removeprefix(b"data: "))
        chunks[-1] = time, json.dumps(error, indent=2).encode() + b"\n"
    return replace(script, chunks=chunks)
