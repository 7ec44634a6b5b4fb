"""The built-in pipeline, with or without the legacy engine's five defects."""
