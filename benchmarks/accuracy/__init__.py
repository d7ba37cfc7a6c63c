"""Accuracy by intervention: jobs with a known cause, run with and without it."""
