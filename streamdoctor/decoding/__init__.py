"""A trace's bytes to a reading, and to the answer in it."""
