"""The OpenAI Responses API: numbered output items, whose values are streamed and then repeated."""

from streamdoctor.dialects.api import Api
from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.openai_chat.writer import error_body
from streamdoctor.dialects.openai_responses import history, requests, writer
from streamdoctor.dialects.openai_responses.expectations import ResponsesExpectations
from streamdoctor.dialects.openai_responses.reader import OpenAiResponsesReader
from streamdoctor.dialects.openai_responses.side_calls import SIDE_CALLS
from streamdoctor.dialects.openai_responses.variants import variant_for
from streamdoctor.dialects.openai_responses.writer import error_events

DIALECT = Dialect(
    name="openai-responses",
    provider="openai",
    closing_events={
        f"response.{block}.added": f"response.{block}.done"
        for block in ("output_item", "content_part", "reasoning_summary_part")
    },
    terminal="response.completed",
    names_events_by="type",
    error_events=error_events,
    numbers_events_by="sequence_number",
    progress_events=(
        "response.in_progress",
        "response.code_interpreter_call.in_progress",
        "response.code_interpreter_call.interpreting",
        "response.code_interpreter_call.completed",
        "response.mcp_call.in_progress",
        "response.mcp_call.completed",
    ),
    reader=OpenAiResponsesReader,
    expectations=ResponsesExpectations,
    writer=writer,
    requests=requests,
    breaches=history.breaches,
    variant_for=variant_for,
    sends_hidden_reasoning=True,
    reply_id_prefix="resp_",
    api=Api(
        name="responses",
        path_ending="/responses",
        usual_path="/v1/responses",
        side_calls=SIDE_CALLS,
        error_body=error_body,
        request_id_header="x-request-id",
    ),
)
