"""Gemini's streamGenerateContent: whole responses, each with the next parts."""

from streamdoctor.dialects.api import Api, Variable
from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.gemini import history, requests, writer
from streamdoctor.dialects.gemini.expectations import GeminiExpectations
from streamdoctor.dialects.gemini.reader import GeminiReader
from streamdoctor.dialects.gemini.side_calls import SIDE_CALLS
from streamdoctor.dialects.gemini.writer import error_body, error_events, variant_for

DIALECT = Dialect(
    name="gemini",
    provider="gcp.gemini",
    operation="generate_content",
    terminal="a finishReason",
    allows_comments=False,  # It never sends an SSE comment, and its SDK raises on one.
    error_events=error_events,
    counts_reasoning_apart=True,
    may_send_array=True,
    line_end=b"\r\n",
    reader=GeminiReader,
    expectations=GeminiExpectations,
    writer=writer,
    needs_call_ids=False,
    requests=requests,
    breaches=history.breaches,
    choices_key="candidates",
    variant_for=variant_for,
    api=Api(
        name="gemini",
        path_ending=":(streamG|g)enerateContent",
        usual_path="/v1/models/M:streamGenerateContent",
        side_calls=SIDE_CALLS,
        error_body=error_body,
        variables=(
            Variable("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"),
            Variable("GOOGLE_VERTEX_BASE_URL"),
            Variable("GEMINI_API_BASE", suffix="/v1beta"),
            Variable("VERTEXAI_API_BASE", suffix="/v1"),
        ),
        keys=(("GEMINI_API_KEY", "GOOGLE_API_KEY"),),
    ),
)
