"""Bytes to events, incrementally and with no I/O. The events never depend on how bytes are cut."""
