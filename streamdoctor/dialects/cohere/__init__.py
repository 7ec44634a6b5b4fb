"""Cohere's chat streams: version 2 in SSE, and version 1 in JSON lines."""

from streamdoctor.dialects.api import Api, Variable
from streamdoctor.dialects.cohere import history, requests, writer
from streamdoctor.dialects.cohere.expectations import CohereExpectations
from streamdoctor.dialects.cohere.reader import CohereReader, CohereV1Reader
from streamdoctor.dialects.cohere.side_calls import SIDE_CALLS
from streamdoctor.dialects.cohere.writer import error_events, v1_error_events, variant_for
from streamdoctor.dialects.dialect import Dialect

DIALECT = Dialect(
    name="cohere",
    provider="cohere",
    closing_events={"content-start": "content-end"},
    terminal="message-end",
    opening_events=("content-start", "tool-call-start"),
    names_events_by="type",
    error_events=error_events,
    reader=CohereReader,
    expectations=CohereExpectations,
    writer=writer,
    requests=requests,
    breaches=history.breaches,
    variant_for=variant_for,
    api=Api(
        name="cohere",
        path_ending="/v2/chat",
        usual_path="/v2/chat",
        side_calls=SIDE_CALLS,
        variables=(
            Variable("CO_API_URL", "https://api.cohere.com"),
            Variable("CO_BASE_URL"),
            Variable("COHERE_API_BASE", suffix="/v2/chat"),
        ),
        keys=(("CO_API_KEY",),),
    ),
)
V1 = Dialect(
    name="cohere-v1",
    provider="cohere",
    terminal="stream-end",
    framing="ndjson",
    error_events=v1_error_events,
    reader=CohereV1Reader,
    api=Api(
        name="cohere-v1",
        path_ending="/v1/chat",
        usual_path="/v1/chat",
    ),
)
