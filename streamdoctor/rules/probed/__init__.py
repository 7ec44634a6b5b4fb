"""What a probe's facts show, worked out once for the rules that need it."""
