"""Turning a sound stream into one that breaks, or that says the same in another way."""
