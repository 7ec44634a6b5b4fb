"""Replaying ever smaller streams, to find the least that still gives a rule."""
