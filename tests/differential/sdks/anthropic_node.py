"""@anthropic-ai/sdk for Node, which anthropic_node.cjs runs."""

from tests.differential.runners import in_node

RUNNERS = [
    in_node(
        "@anthropic-ai/sdk for Node", "anthropic", "anthropic_node.cjs", "@anthropic-ai/sdk@1.25.0"
    )
]
