"""The libraries whose stream code is mutated, each with its agent and its scenarios."""

from dataclasses import dataclass
from pathlib import Path

AGENTS = Path(__file__).resolve().parent / "agents"
_ALWAYS = "plain,text-beside-call,reasoning,refusal,length,emoji,cached-tokens,rechunk,eof,error"


@dataclass(frozen=True)
class Library:
    package: str
    pins: str
    # Each file of stream code, and a pattern for the functions in it that are such.
    files: dict[str, str]
    scenarios: str

    @property
    def agent(self) -> Path:
        return AGENTS / f"on_{self.package}.py"


LIBRARIES = (
    Library(
        "openai",
        "openai==3.76.1",
        {
            "openai/lib/streaming/chat/_completions.py": "",
            "openai/lib/streaming/_deltas.py": "",
            "openai/_streaming.py": "",
        },
        f"{_ALWAYS},single-call,interleaved,finish-on-content,comments",
    ),
    Library(
        "anthropic",
        "anthropic==2.25.0",
        {"anthropic/lib/streaming/_messages.py": "", "anthropic/_streaming.py": ""},
        f"{_ALWAYS},citations,redacted-thinking,server-tool-first,usage-input-grows",
    ),
    Library(
        "pydantic_ai",
        "pydantic-ai-slim[openai]==2.85.0",
        {
            "pydantic_ai/_parts_manager.py": "",
            "pydantic_ai/messages.py": r"PartDelta\.",
            "pydantic_ai/models/openai/_chat_streaming.py": r"^OpenAIStreamedResponse\.",
        },
        f"{_ALWAYS},single-call,interleaved,think-tags,usage-running",
    ),
)
