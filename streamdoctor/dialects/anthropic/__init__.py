"""Anthropic Messages: numbered content blocks, each started, filled and stopped."""

from streamdoctor.dialects.anthropic import history, requests, writer
from streamdoctor.dialects.anthropic.expectations import AnthropicExpectations
from streamdoctor.dialects.anthropic.reader import AnthropicReader
from streamdoctor.dialects.anthropic.side_calls import SIDE_CALLS
from streamdoctor.dialects.anthropic.writer import error_body, error_events
from streamdoctor.dialects.api import Api, Variable
from streamdoctor.dialects.dialect import Dialect

DIALECT = Dialect(
    name="anthropic",
    provider="anthropic",
    progress_events=("ping",),
    opening_events=("message_start", "content_block_start"),
    closing_events={"content_block_start": "content_block_stop"},
    terminal="message_stop",
    names_events_by="type",
    error_events=error_events,
    counts_cached_apart=True,
    reader=AnthropicReader,
    expectations=AnthropicExpectations,
    writer=writer,
    requests=requests,
    breaches=history.breaches,
    sends_hidden_reasoning=True,
    reply_id_prefix="msg_",
    call_id_prefix="toolu_",
    api=Api(
        name="messages",
        path_ending="/messages|:(streamR|r)awPredict",
        usual_path="/v1/messages",
        side_calls=SIDE_CALLS,
        error_body=error_body,
        request_id_header="request-id",
        variables=(
            Variable(
                "ANTHROPIC_BASE_URL",
                "https://api.anthropic.com",
                official_prefixes=(("/messages", "/v1"),),
            ),
            Variable("ANTHROPIC_API_BASE"),
            Variable("ANTHROPIC_API_URL"),
            Variable("ANTHROPIC_BEDROCK_BASE_URL"),
            Variable("ANTHROPIC_BEDROCK_MANTLE_BASE_URL"),
            Variable("ANTHROPIC_FOUNDRY_BASE_URL", is_exclusive=True),
            Variable("ANTHROPIC_AWS_BASE_URL"),
            Variable("ANTHROPIC_GOOGLE_CLOUD_BASE_URL"),
            Variable("ANTHROPIC_VERTEX_BASE_URL", suffix="/v1"),
        ),
        keys=(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),),
    ),
)
