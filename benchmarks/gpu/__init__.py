"""Benchmarks for a machine with GPUs."""
