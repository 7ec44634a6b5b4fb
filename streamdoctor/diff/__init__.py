"""Two results to differences."""
