"""Amazon Bedrock: its own Converse events, and each model's own passed through InvokeModel."""

from streamdoctor.dialects import anthropic
from streamdoctor.dialects.api import Api, Variable
from streamdoctor.dialects.bedrock import history, invoke, requests, writer
from streamdoctor.dialects.bedrock.expectations import ConverseExpectations
from streamdoctor.dialects.bedrock.reader import BedrockAnthropicReader, BedrockConverseReader
from streamdoctor.dialects.bedrock.side_calls import SIDE_CALLS
from streamdoctor.dialects.bedrock.writer import error_events, invoke_for
from streamdoctor.dialects.dialect import Dialect

ANTHROPIC = Dialect(
    name="bedrock-anthropic",
    provider="aws.bedrock",
    terminal="message_stop",
    names_events_by="type",
    error_events=error_events,
    counts_cached_apart=True,
    opening_events=anthropic.DIALECT.opening_events,
    reader=BedrockAnthropicReader,
    requests=anthropic.DIALECT.requests,
    breaches=anthropic.DIALECT.breaches,
    variant_for=invoke_for,
    sends_hidden_reasoning=True,
    reply_id_prefix="msg_bdrk_",
    call_id_prefix="toolu_bdrk_",
    framing="eventstream",
    api=Api(
        name="invoke",
        path_ending="/invoke(-with-response-stream)?",
        usual_path="/model/M/invoke-with-response-stream",
        request_id_header="x-amzn-requestid",
    ),
)
INVOKE = Dialect(
    name="bedrock-invoke",
    provider="aws.bedrock",
    terminal="a stop reason",
    framing="eventstream",
    error_events=error_events,
    reader=invoke.BedrockInvokeReader,
)
CONVERSE = Dialect(
    name="bedrock-converse",
    provider="aws.bedrock",
    terminal="messageStop",
    framing="eventstream",
    error_events=error_events,
    counts_cached_apart=True,
    reader=BedrockConverseReader,
    expectations=ConverseExpectations,
    writer=writer,
    requests=requests,
    breaches=history.breaches,
    no_arguments="",
    sends_hidden_reasoning=True,
    call_id_prefix="tooluse_",
    api=Api(
        name="converse",
        path_ending="/converse(-stream)?",
        usual_path="/model/M/converse-stream",
        side_calls=SIDE_CALLS,
        request_id_header="x-amzn-requestid",
        variables=(
            Variable("AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
            Variable("AWS_BEDROCK_RUNTIME_ENDPOINT"),
        ),
        keys=(
            # Not a bearer token, which botocore refuses to send over plain HTTP.
            ("AWS_ACCESS_KEY_ID", "AWS_PROFILE"),
            ("AWS_SECRET_ACCESS_KEY", "AWS_PROFILE"),
        ),
    ),
)
