"""Each place where the token counts may stand. They come whether or not they were asked for."""

from streamdoctor.model.jsonio import Json
from streamdoctor.scenarios.shapes.chat import editing, vendors
from streamdoctor.scenarios.shapes.chat.editing import chat_shape
from streamdoctor.scenarios.shapes.evidence import GITHUB
from streamdoctor.scenarios.shapes.shape import Evidence
from streamdoctor.scenarios.shapes.steps import WireEvents


def _usage(events: WireEvents) -> Json:
    usage: Json = editing.chunk_at(events, editing.usage_at(events))["usage"]
    return usage


def _empty_details(usage: Json) -> list[str]:
    keys = ("prompt_tokens_details", "completion_tokens_details")
    return [key for key in keys if not any((usage.get(key) or {}).values())]


def _take_usage(events: WireEvents) -> Json:
    usage = _usage(events)
    del events[editing.usage_at(events)]
    return usage


@chat_shape(vendors.DEEPSEEK._replace(who="DeepSeek, Mistral and others"), "usage", calibrates=True)
def usage_on_finish(events: WireEvents) -> WireEvents:
    """The usage is on the chunk with the finish reason."""
    usage = _take_usage(events)
    editing.chunk_at(events, editing.finish_at(events))["usage"] = usage
    return events


@chat_shape(vendors.NOVITA, "usage")
def usage_with_choice(events: WireEvents) -> WireEvents:
    """The usage follows the finish reason, beside a choice whose finish reason is null again."""
    choice = {"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": None}
    editing.chunk_at(events, editing.usage_at(events))["choices"] = [choice]
    return events


@chat_shape(
    Evidence("some compatible servers", f"{GITHUB}/langchain-ai/langchain/issues/30429"), "usage"
)
def usage_running(events: WireEvents) -> WireEvents:
    """Every chunk has the counts so far, so they must not be added up."""
    usage, finish = _usage(events), editing.finish_at(events)
    prompt = usage["prompt_tokens"]
    for number, chunk in enumerate(editing.chunks(events[: finish + 1]), 1):
        so_far = usage["completion_tokens"] * number // (finish + 1)
        chunk["usage"] = usage | {"completion_tokens": so_far, "total_tokens": prompt + so_far}
    return events


@chat_shape(vendors.DATABRICKS, "usage")
def usage_null_counts(events: WireEvents) -> WireEvents:
    """Every chunk has the input count, and the output count is null until the finish."""
    usage = _take_usage(events)
    early = {
        "prompt_tokens": usage["prompt_tokens"],
        "completion_tokens": None,
        "total_tokens": None,
    }
    for chunk in editing.chunks(events):
        chunk["usage"] = dict(early)
    editing.chunk_at(events, editing.finish_at(events))["usage"] = usage
    return events


@chat_shape(vendors.CLOUDFLARE, "usage")
def usage_without_details(events: WireEvents) -> WireEvents:
    """The usage has three counts, and no details of cached or reasoning tokens."""
    usage = _usage(events)
    for key in _empty_details(usage):
        usage.pop(key, None)
    return events


@chat_shape(
    Evidence("some proxies", f"{GITHUB}/agentuniverse-ai/agentUniverse/pull/772"),
    "usage",
)
def usage_without_choices(events: WireEvents) -> WireEvents:
    """The chunk with the usage has no `choices` at all."""
    del editing.chunk_at(events, editing.usage_at(events))["choices"]
    return events


@chat_shape(Evidence("Volcengine and others", f"{GITHUB}/QuantumNous/new-api/issues/6212"))
def usage_absent(events: WireEvents) -> WireEvents:
    """No usage comes, though it was asked for."""
    _take_usage(events)
    return events


@chat_shape(Evidence("vLLM", f"{GITHUB}/can1357/oh-my-pi/issues/5022"), "usage")
def usage_twice(events: WireEvents) -> WireEvents:
    """The counts come with the finish reason, and again with their details in the next chunk."""
    counts = {key: value for key, value in _usage(events).items() if key.endswith("_tokens")}
    editing.chunk_at(events, editing.finish_at(events))["usage"] = counts
    return events


@chat_shape(Evidence("vLLM", f"{GITHUB}/vllm-project/vllm-ascend/pull/13040"), "usage")
def usage_details_null(events: WireEvents) -> WireEvents:
    """The details of cached and reasoning tokens are null."""
    usage = _usage(events)
    usage.update(dict.fromkeys(_empty_details(usage)))
    return events
