"""What consumes a stream."""
