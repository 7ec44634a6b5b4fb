"""The shapes of Chat Completions, which many vendors send, each in its own way."""
