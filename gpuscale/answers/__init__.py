"""Digests of what a job produced. The job's process only copies; the digests are made after it."""
