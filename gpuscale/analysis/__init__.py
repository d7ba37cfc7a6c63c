"""From recorded events to results: evidence, account, replay, remedies, report, in that order."""
