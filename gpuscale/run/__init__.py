"""Runs a sweep: checks the machine, fixes the data, starts clusters and stores the trials."""
