"""Turns one run of a job into a trace: by probes on its cluster, or from another tool's file."""
