"""The driver process, which holds a topology's client and runs the job, and the handle on it."""
