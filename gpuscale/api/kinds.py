"""The results that are made from runs, and are only read."""

from typing import ClassVar

import pandas as pd

from gpuscale.api.results import Finished, Result, Shown
from gpuscale.render.export.rows import report_rows
from gpuscale.render.pages import Part, page
from gpuscale.render.report_page import scaling_explanation_parts
from gpuscale.report import prediction_results
from gpuscale.report import results as report


class Prediction(Finished, prediction_results.Prediction):
    """Predicted times for each series of a run, each with its range."""


class Comparison(Finished, report.Comparison):
    """Two runs, worker count by worker count. `passed` is false after a failure or another answer."""


class Tuning(Finished, report.Tuning):
    """One change, measured against no change."""


class ScalingExplanation(Finished, report.ScalingExplanation):
    """One job's scaling table and loss, from Dask's reports of it at several worker counts."""

    _formats: ClassVar = (*Result._formats, "csv")

    def to_frame(self) -> pd.DataFrame:
        """One row for each worker count."""
        return pd.DataFrame(report_rows(self))

    def _page(self, shown: Shown) -> str:
        return page("gpuscale: scaling report", scaling_explanation_parts(shown(self)))

    def _cell(self) -> list[Part]:
        return list(scaling_explanation_parts(self))
