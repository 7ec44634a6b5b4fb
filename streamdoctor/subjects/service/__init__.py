"""A service: a program that answers requests of its own by calling a provider."""
