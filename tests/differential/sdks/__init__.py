"""One module for each SDK. Its `RUNNERS` are found by `runners.py`."""
