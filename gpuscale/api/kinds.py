"""The results that are only read. `Run`, `Recording` and `Live` do more, and have their own files."""

from collections.abc import Mapping

import pandas as pd

from gpuscale.api import fields
from gpuscale.api.results import Result, Shown
from gpuscale.capacity.job_files.submission import submission_for
from gpuscale.capacity.job_files.writers import WRITERS
from gpuscale.core.errors import InputError
from gpuscale.core.run import RunInfo, SeriesPlan
from gpuscale.render.pages import Part, page
from gpuscale.render.report_page import scaling_explanation_parts
from gpuscale.render.report_view import report_rows


class Prediction(Result, fields.Prediction):
    """Predicted times for each series of a run, each with its range."""


class Comparison(Result, fields.Comparison):
    """Two runs, size by size. `passed` is false if a size failed in the second."""


class Tuning(Result, fields.Tuning):
    """One change, measured against no change."""


class LayoutStudy(Result, fields.LayoutStudy):
    """The same rows in several layouts, fastest first."""


class CostPlan(Result, fields.CostPlan):
    """One recommendation, the cost of each size, and the instances that could run it."""

    _origins: Mapping[str, tuple[RunInfo, SeriesPlan]] = {}
    _counts_gpus = False
    _why_unranked: str | None = None

    def job_file(
        self,
        scheduler: str = "slurm",
        *,
        command: str | None = None,
        image: str | None = None,
        device: str | None = None,
    ) -> str:
        """The text of a job file for the choice. What it still lacks stands in its comments.

        - `scheduler`: `slurm` for a batch script, or `kubernetes` for the Dask operator's DaskJob.
        - `command`: a line for the shell, which finds the cluster with a bare `Client()`. By
          default the job that the run measured.
        - `image`: of the pods.
        - `device`: `gpu` or `cpu`, for a table that does not say.

        Raises InputError if nothing was chosen.

            Path("job.sh").write_text(plan.job_file("slurm", command="python etl.py"))
        """
        return self._job_file(scheduler, command, image, device)[0]

    def _job_file(
        self, scheduler: str, command: str | None, image: str | None, device: str | None
    ) -> tuple[str, list[str]]:
        if scheduler not in WRITERS:
            raise InputError(f"scheduler is {scheduler!r}, but should be slurm or kubernetes.")
        if image and scheduler == "slurm":
            raise InputError("An image is for kubernetes, not for slurm.")
        plan = self._record
        if self._why_unranked or not plan.points[0].seconds:
            why = self._why_unranked or "Add a seconds column."
            raise InputError(f"A job file needs the time of one job. {why}")
        run = self._origins.get(plan.choice.source) if plan.choice else None
        job, warnings = submission_for(
            plan, run, self._counts_gpus, scheduler == "kubernetes", command, image, device
        )
        return WRITERS[scheduler](job), warnings


class AutoscalePlan(Result, fields.AutoscalePlan):
    """Simulations of the given policy, of a fixed pool, and of the cheapest policy found."""


class TrialPlan(Result, fields.TrialPlan):
    """The trials that a sweep would run, and what is known of their time and cost."""


class LogDiagnosis(Result, fields.LogDiagnosis):
    """What a machine's logs show, and its checks. `passed` is false if one of them failed."""

    def to_frame(self) -> pd.DataFrame:
        """One row for each GPU."""
        return pd.DataFrame(gpu.model_dump(exclude={"history"}) for gpu in self._record.gpus)


class Sizing(Result, fields.Sizing):
    """Estimates of what a model needs. `figures` gives the formula behind each."""

    def to_frame(self) -> pd.DataFrame:
        """One row for each figure."""
        return pd.DataFrame(figure.model_dump() for figure in self._record.figures)


class ScalingExplanation(Result, fields.ScalingExplanation):
    """One job's scaling table and loss, from Dask's reports of it at several sizes."""

    _formats = (*Result._formats, "csv")

    def to_frame(self) -> pd.DataFrame:
        """One row for each worker count."""
        return pd.DataFrame(report_rows(self._record))

    def _page(self, shown: Shown) -> str:
        return page("gpuscale: scaling report", scaling_explanation_parts(shown(self._record)))

    def _cell(self) -> list[Part]:
        return list(scaling_explanation_parts(self._record))
