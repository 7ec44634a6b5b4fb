"""Events to neutral updates, one file for each provider."""
