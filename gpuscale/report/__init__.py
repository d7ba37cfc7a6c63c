"""From accounts to results: which points count, the loss, the verdict, predictions and comparisons."""
