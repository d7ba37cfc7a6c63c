"""Simulates autoscaling policies against a demand."""
