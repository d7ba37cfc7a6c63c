"""A sweep's trial of a script, which gets the sweep's cluster in place of its own."""
