"""InvokeModel, which passes on Anthropic's events, and reports a failure in Bedrock's own way."""

from dataclasses import replace

from streamdoctor.dialects import nearest
from streamdoctor.dialects.anthropic import writer as anthropic
from streamdoctor.dialects.bedrock.errors import EXCEPTIONS, USUAL_EXCEPTION, error_events
from streamdoctor.dialects.dialect import Dialect, WireEvent
from streamdoctor.model.answer import Answer
from streamdoctor.model.ask import ModelRequest


def invoke_for(dialect: Dialect, ask: ModelRequest) -> Dialect:
    return replace(dialect, writer=_InvokeWriter())


class _InvokeWriter:
    document = staticmethod(anthropic.document)

    def fit(self, answer: Answer) -> Answer:
        failure = nearest.with_known_failure(answer, EXCEPTIONS, USUAL_EXCEPTION).failure
        return replace(anthropic.fit(answer), failure=failure)

    def events(self, answer: Answer) -> list[WireEvent]:
        passed_on = anthropic.events(replace(answer, failure=None))
        stream: list[WireEvent] = [("chunk", value) for name, value in passed_on if name != "ping"]
        if answer.failure:
            return stream + error_events(
                answer.failure.message, answer.failure.code or USUAL_EXCEPTION
            )
        if answer.finish:
            tokens = nearest.usage_of(answer)
            metrics = {
                "inputTokenCount": tokens.input - tokens.cached,
                "outputTokenCount": tokens.output,
                "invocationLatency": 0,
                "firstByteLatency": 0,
            }
            stop = {"type": "message_stop", "amazon-bedrock-invocationMetrics": metrics}
            stream[-1] = "chunk", stop
        return stream
