"""Estimates of a transformer's memory, sharding, time and cost, from formulas alone."""
