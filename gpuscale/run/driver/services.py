"""Inside the driver process: everything that the sweep's process may call."""

from functools import cached_property
from typing import TYPE_CHECKING

from gpuscale.run.driver.runner import TrialRunner

if TYPE_CHECKING:
    from gpuscale.run.driver.calibration import Calibration
    from gpuscale.run.driver.live import LiveCluster


class Services:
    """Arguments and results are pickled. What a sweep does not need is imported on first use."""

    def __init__(self, runner: TrialRunner) -> None:
        self.runner = runner

    @cached_property
    def calibration(self) -> "Calibration":
        from gpuscale.run.driver.calibration import Calibration

        return Calibration(self.runner)

    @cached_property
    def live(self) -> "LiveCluster":
        from gpuscale.run.driver.live import LiveCluster

        return LiveCluster(self.runner)
