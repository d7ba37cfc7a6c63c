"""Runs a script or a package in a Python process of its own, and records it from the inside."""
