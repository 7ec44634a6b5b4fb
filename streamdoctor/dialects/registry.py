"""Every dialect. The first to recognise an event reads the rest of its stream."""

from streamdoctor.dialects.ag_ui import AgUi
from streamdoctor.dialects.anthropic import Anthropic
from streamdoctor.dialects.bedrock import BedrockAnthropic, BedrockConverse
from streamdoctor.dialects.cohere import Cohere, CohereV1
from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.gemini import Gemini
from streamdoctor.dialects.gemini_interactions import GeminiInteractions
from streamdoctor.dialects.langflow import Langflow
from streamdoctor.dialects.ollama import Ollama
from streamdoctor.dialects.openai_chat import OpenAiChat, OpenAiCompletions
from streamdoctor.dialects.openai_responses import OpenAiResponses
from streamdoctor.dialects.vercel_ui import VercelUi
from streamdoctor.dialects.xaibo import Xaibo
from streamdoctor.model.jsonio import Json

DIALECTS: tuple[type[Dialect], ...] = (
    OpenAiResponses,
    BedrockAnthropic,
    Anthropic,
    Langflow,
    OpenAiCompletions,
    Gemini,
    GeminiInteractions,
    AgUi,
    Cohere,
    CohereV1,
    BedrockConverse,
    VercelUi,
    Ollama,
    OpenAiChat,
    Xaibo,
)
BY_NAME = {dialect.name: dialect for dialect in DIALECTS}


def recognise(name: str, value: Json) -> type[Dialect] | None:
    return next((dialect for dialect in DIALECTS if dialect.recognises(name, value)), None)
