"""Live tuning: one cluster, a job that repeats, and changes between rounds."""
