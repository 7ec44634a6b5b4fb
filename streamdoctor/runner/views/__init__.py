"""The data from which report/page/ draws a stream or a run, with both sides of each comparison."""
