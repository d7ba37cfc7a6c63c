"""Reads and writes files safely, and knows where the cache and the shipped files are."""
