"""Pure functions from traces to accounts, verdicts, predictions and advice."""
