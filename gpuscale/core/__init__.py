"""What every package shares: the records of a run, the vocabulary, errors and arithmetic."""
