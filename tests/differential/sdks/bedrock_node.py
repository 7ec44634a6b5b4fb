"""the AWS SDK for Node, which bedrock_node.cjs runs."""

from tests.differential.runners import in_node

RUNNERS = [
    in_node(
        "the AWS SDK for Node",
        "bedrock-converse",
        "bedrock_node.cjs",
        "@aws-sdk/client-bedrock-runtime@3.1197.0",
    )
]
