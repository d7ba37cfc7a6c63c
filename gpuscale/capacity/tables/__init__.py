"""Reads tables of timings and of demand, as people and spreadsheets save them."""
