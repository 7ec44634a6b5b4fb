"""Observers that run inside a user's program. They import nothing else of streamdoctor."""
