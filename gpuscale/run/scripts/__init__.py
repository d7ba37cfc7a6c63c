"""Around a script: a sweep's trial, which gets the sweep's cluster, and what `run` does meanwhile."""
