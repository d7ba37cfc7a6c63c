"""Turns the YAML, flags and arguments that users type into checked settings."""
