"""cohere-ai for Node, which cohere_node.cjs runs."""

from tests.differential.runners import in_node

RUNNERS = [in_node("cohere-ai for Node", "cohere", "cohere_node.cjs", "cohere-ai@8.1.0")]
