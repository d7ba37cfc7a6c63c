"""The results of `layout`, `plan` and `autoscale`."""

from collections.abc import Mapping

from pydantic import PrivateAttr

from gpuscale.api.results import Finished
from gpuscale.capacity.autoscale import results as autoscale
from gpuscale.capacity.cost import results as cost
from gpuscale.capacity.job_files.submission import submission_for
from gpuscale.capacity.job_files.writers import WRITERS
from gpuscale.core.errors import InputError
from gpuscale.core.run import RunInfo, SeriesPlan
from gpuscale.studies.layout import results as layout


class LayoutStudy(Finished, layout.LayoutStudy):
    """The same rows in several layouts, fastest first."""


class CostPlan(Finished, cost.CostPlan):
    """One recommendation, the cost of each worker count, and the instances that could run it."""

    _origins: Mapping[str, tuple[RunInfo, SeriesPlan]] = PrivateAttr(default_factory=dict)
    _counts_gpus: bool = False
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
        if self._why_unranked or not self.points[0].seconds:
            why = self._why_unranked or "Add a seconds column."
            raise InputError(f"A job file needs the time of one job. {why}")
        run = self._origins.get(self.choice.source or "") if self.choice else None
        job, warnings = submission_for(
            self, run, self._counts_gpus, scheduler == "kubernetes", command, image, device
        )
        return WRITERS[scheduler](job), warnings


class AutoscalePlan(Finished, autoscale.AutoscalePlan):
    """Simulations of the given policy, of a fixed pool, and of the cheapest policy found."""
