"""From accounts to results: which points count, the loss, the verdict, predictions and comparisons."""

from gpuscale.report.build import build_report, is_complete

__all__ = ["build_report", "is_complete"]
