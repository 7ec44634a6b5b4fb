"""Evidence, and groups of dialects, that the shapes of every dialect share."""

from streamdoctor.scenarios.shapes.shape import Evidence

GITHUB = "https://github.com"
RFCS = "https://www.rfc-editor.org/rfc"
# Gemini and Ollama send a call's arguments whole, as an object.
FRAGMENTING = ("openai-chat", "openai-responses", "anthropic", "bedrock-converse", "cohere")

ANY_MODEL = Evidence(
    "any model, since it chooses the words and its tokens decide the deltas",
    "https://platform.openai.com/docs/guides/streaming-responses",
    "all",
)
ANY_NETWORK = Evidence("any network", f"{RFCS}/rfc9112", "all", is_of_framing=True)
ANY_PROVIDER = Evidence("every provider", f"{RFCS}/rfc9110#section-15", "all")
IN_BAND = Evidence("every provider", f"{GITHUB}/traceloop/openllmetry/pull/4429", "all")
ANY_SSE_SERVER = Evidence(
    "any server that follows the SSE standard",
    "https://html.spec.whatwg.org/multipage/server-sent-events.html",
    is_of_framing=True,
)
