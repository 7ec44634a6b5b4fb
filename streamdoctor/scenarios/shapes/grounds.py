"""Grounds and groups of dialects that the shapes of every dialect share."""

from streamdoctor.scenarios.shapes.shape import Evidence

GITHUB = "https://github.com"
# Gemini and Ollama send a call's arguments whole, as an object.
FRAGMENTING = ("openai-chat", "openai-responses", "anthropic", "bedrock-converse", "cohere")

ANY_MODEL = Evidence(
    "any model, since it chooses the words and its tokens decide the deltas",
    "https://platform.openai.com/docs/guides/streaming-responses",
    "all",
)
ANY_NETWORK = Evidence("any network", "https://www.rfc-editor.org/rfc/rfc9112", "all")
ANY_SSE_SERVER = Evidence(
    "any server that follows the SSE standard",
    "https://html.spec.whatwg.org/multipage/server-sent-events.html",
)
