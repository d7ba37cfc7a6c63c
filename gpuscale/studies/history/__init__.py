"""The runs of one job over time, and what changed."""
