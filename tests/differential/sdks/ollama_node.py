"""ollama for Node, which ollama_node.cjs runs."""

from tests.differential.runners import in_node

RUNNERS = [in_node("ollama for Node", "ollama", "ollama_node.cjs", "ollama@0.6.4")]
