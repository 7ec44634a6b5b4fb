"""Asking a service through its own page, in Chromium. Only `--browser` imports this."""
