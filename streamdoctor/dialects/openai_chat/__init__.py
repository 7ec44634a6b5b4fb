"""OpenAI Chat Completions with its compatible vendors, and the legacy Completions."""

from streamdoctor.dialects.api import Api, Variable
from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.openai_chat import history, requests, writer
from streamdoctor.dialects.openai_chat.expectations import ChatExpectations
from streamdoctor.dialects.openai_chat.reader import OpenAiChatReader, OpenAiCompletionsReader
from streamdoctor.dialects.openai_chat.side_calls import SIDE_CALLS
from streamdoctor.dialects.openai_chat.variants import completions_for, variant_for
from streamdoctor.dialects.openai_chat.writer import error_body, error_events

# Mistral's agents, its code completion and its models on Vertex send chat chunks too.
_PATH_ENDING = "/(chat|agents|fim)/completions|/mistralai/models/[^/]+:(streamR|r)awPredict"

DIALECT = Dialect(
    name="openai-chat",
    provider="openai",
    terminal="a finish reason or [DONE]",
    has_sentinel=True,
    error_events=error_events,
    reader=OpenAiChatReader,
    expectations=ChatExpectations,
    writer=writer,
    requests=requests,
    breaches=history.breaches,
    variant_for=variant_for,
    choices_key="choices",
    reply_id_prefix="chatcmpl-",
    api=Api(
        name="chat",
        path_ending=_PATH_ENDING,
        usual_path="/v1/chat/completions",
        side_calls=SIDE_CALLS,
        error_body=error_body,
        request_id_header="x-request-id",
        variables=(
            Variable("OPENAI_BASE_URL", "https://api.openai.com", "/v1"),
            Variable("OPENAI_API_BASE", suffix="/v1"),
            Variable("AZURE_OPENAI_ENDPOINT"),
            Variable("AZURE_API_BASE"),
            Variable("GROQ_BASE_URL"),
            Variable("GROQ_API_BASE"),
            Variable("CEREBRAS_BASE_URL"),
            Variable("AWS_BEDROCK_BASE_URL", suffix="/v1"),
            Variable("TOGETHER_BASE_URL", suffix="/v1"),
            Variable("MISTRAL_BASE_URL", suffix="/v1"),
            Variable("MISTRAL_API_BASE", suffix="/v1"),
            Variable("DEEPSEEK_API_BASE", suffix="/v1"),
            Variable("XAI_API_BASE", suffix="/v1"),
        ),
        keys=(
            ("OPENAI_API_KEY",),
            ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        ),
    ),
)
COMPLETIONS = Dialect(
    name="openai-completions",
    provider="openai",
    terminal="a finish reason or [DONE]",
    has_sentinel=True,
    error_events=error_events,
    reader=OpenAiCompletionsReader,
    requests=requests,
    variant_for=completions_for,
    choices_key="choices",
    reply_id_prefix="cmpl-",
    operation="text_completion",
    api=Api(
        name="completions",
        path_ending="(?<!/chat)/completions",
        usual_path="/v1/completions",
        error_body=error_body,
        request_id_header="x-request-id",
    ),
)
