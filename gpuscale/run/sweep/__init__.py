"""Plans, orders and runs the trials of a sweep."""
