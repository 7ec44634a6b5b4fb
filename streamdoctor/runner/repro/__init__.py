"""Turning a finding into the least conversation that shows it, and a test that fails on it."""
