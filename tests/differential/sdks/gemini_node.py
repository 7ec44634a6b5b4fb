"""@google/genai for Node, which gemini_node.cjs runs."""

from tests.differential.runners import in_node

RUNNERS = [in_node("@google/genai for Node", "gemini", "gemini_node.cjs", "@google/genai@3.6.1")]
