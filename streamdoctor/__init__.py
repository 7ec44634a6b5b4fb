"""Record, replay and diff LLM streams."""
