"""openai for Node, which openai_node.cjs runs."""

from tests.differential.runners import in_node

RUNNERS = [
    in_node("openai for Node", dialect, "openai_node.cjs", "openai@7.79.0")
    for dialect in ("openai-chat", "openai-responses")
]
