"""A whole stream of text in any dialect, including those that streamdoctor only reads."""

from streamdoctor.dialects.registry import BY_NAME
from streamdoctor.framing.sse import DONE
from streamdoctor.model.answer import Answer, Part, Tokens


def events_saying(dialect, deltas):
    if dialect.name in WITH_NO_WRITER:
        return WITH_NO_WRITER[dialect.name](deltas)
    answer = Answer((Part("text", "").with_deltas(deltas),), usage=Tokens(1, len(deltas)))
    return dialect.encode(dialect.writer.fit(answer))


def coded(code, value):
    return code, {code: value}


def a2a(deltas):
    ids = {"taskId": "task_1", "contextId": "context_1"}

    def chunk(text, appends):
        artifact = {"artifactId": "artifact_1", "parts": [{"text": text}]}
        return {"artifactUpdate": {**ids, "artifact": artifact, "append": appends}}

    working, completed = {"state": "TASK_STATE_WORKING"}, {"state": "TASK_STATE_COMPLETED"}
    results = [
        {"task": {"id": "task_1", "contextId": "context_1", "status": working}},
        *(chunk(delta, number > 0) for number, delta in enumerate(deltas)),
        {"statusUpdate": {**ids, "status": completed}},
    ]
    return [("", {"jsonrpc": "2.0", "id": 1, "result": result}) for result in results]


def gemini_interactions(deltas):
    events = [
        {"event_type": "interaction.created", "interaction": {"id": "interaction_1"}},
        *({"event_type": "step.delta", "delta": {"type": "text", "text": d}} for d in deltas),
        {"event_type": "interaction.completed", "interaction": {"status": "completed"}},
    ]
    return [(event["event_type"], event) for event in events]


def langflow(deltas):
    return [
        *(("", {"object": "response.chunk", "delta": {"content": delta}}) for delta in deltas),
        ("", {"object": "response.chunk", "delta": {}, "finish_reason": "stop"}),
        ("", DONE),
    ]


def ag_ui(deltas):
    run = {"threadId": "thread_1", "runId": "run_1"}
    message = {"messageId": "message_1"}
    return [
        ("", {"type": "RUN_STARTED", **run}),
        ("", {"type": "TEXT_MESSAGE_START", **message}),
        *(("", {"type": "TEXT_MESSAGE_CONTENT", **message, "delta": delta}) for delta in deltas),
        ("", {"type": "TEXT_MESSAGE_END", **message}),
        ("", {"type": "RUN_FINISHED", **run}),
    ]


def vercel_ui(deltas):
    return [
        ("", {"type": "start"}),
        ("", {"type": "text-start", "id": "text_1"}),
        *(("", {"type": "text-delta", "id": "text_1", "delta": delta}) for delta in deltas),
        ("", {"type": "text-end", "id": "text_1"}),
        ("", {"type": "finish"}),
        ("", DONE),
    ]


def vercel_data(deltas):
    return [
        coded("f", {"messageId": "message_1"}),
        *(coded("0", delta) for delta in deltas),
        coded("e", {"finishReason": "stop", "isContinued": False}),
        coded("d", {"finishReason": "stop"}),
    ]


def bedrock_invoke(deltas):
    return [
        *(("chunk", {"generation": delta, "stop_reason": None}) for delta in deltas),
        ("chunk", {"generation": "", "stop_reason": "stop"}),
    ]


def cohere_v1(deltas):
    generation = {"is_finished": False, "event_type": "text-generation"}
    return [
        ("", {"is_finished": False, "event_type": "stream-start"}),
        *(("", {**generation, "text": delta}) for delta in deltas),
        ("", {"is_finished": True, "event_type": "stream-end", "finish_reason": "COMPLETE"}),
    ]


def bedrock_anthropic(deltas):
    return [("chunk", value) for _, value in events_saying(BY_NAME["anthropic"], deltas)]


def openai_completions(deltas):
    def chunk(text, finish_reason=None):
        choice = {"index": 0, "text": text, "finish_reason": finish_reason}
        return "", {"object": "text_completion", "choices": [choice]}

    return [*map(chunk, deltas), chunk("", "stop"), ("", DONE)]


WITH_NO_WRITER = {
    "a2a": a2a,
    "gemini-interactions": gemini_interactions,
    "langflow": langflow,
    "ag-ui": ag_ui,
    "vercel-ui": vercel_ui,
    "vercel-data": vercel_data,
    "bedrock-invoke": bedrock_invoke,
    "cohere-v1": cohere_v1,
    "bedrock-anthropic": bedrock_anthropic,
    "openai-completions": openai_completions,
}
