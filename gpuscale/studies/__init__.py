"""Experiments that are built on sweeps. Each has its records and its view."""
