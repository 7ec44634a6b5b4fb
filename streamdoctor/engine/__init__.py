"""The merges, the stream pipeline that runs them, and its span."""
