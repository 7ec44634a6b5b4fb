"""Ollama's /api/chat and /api/generate, in JSON lines."""

from streamdoctor.dialects.api import Api, Variable
from streamdoctor.dialects.dialect import Dialect
from streamdoctor.dialects.ollama import history, requests, writer
from streamdoctor.dialects.ollama.expectations import OllamaExpectations
from streamdoctor.dialects.ollama.reader import OllamaReader
from streamdoctor.dialects.ollama.side_calls import SIDE_CALLS
from streamdoctor.dialects.ollama.writer import error_body, error_events, variant_for

DIALECT = Dialect(
    name="ollama",
    provider="ollama",
    terminal='"done": true',
    framing="ndjson",
    # Go escapes all but the last. Ollama's Python SDK takes each of the last three for a line end.
    escapes="<>&\u2028\u2029\x85",
    error_events=error_events,
    reader=OllamaReader,
    expectations=OllamaExpectations,
    writer=writer,
    needs_call_ids=False,
    requests=requests,
    breaches=history.breaches,
    variant_for=variant_for,
    api=Api(
        name="ollama",
        path_ending="/api/(chat|generate)",
        usual_path="/api/chat",
        side_calls=SIDE_CALLS,
        error_body=error_body,
        variables=(
            Variable("OLLAMA_HOST", "http://127.0.0.1:11434", bare_port=11434),
            Variable("OLLAMA_API_BASE"),
            Variable("OLLAMA_BASE_URL", suffix="/v1"),
        ),
    ),
)
