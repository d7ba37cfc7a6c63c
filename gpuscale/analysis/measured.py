"""The accounts of a stored series, trial by trial."""

from dataclasses import dataclass

from gpuscale.analysis.account import Account, account
from gpuscale.analysis.stats import lower_median_index
from gpuscale.model.run import StoredRun


@dataclass(frozen=True, eq=False)
class Measured:
    """The timed trials of a point at which none failed."""

    workers: int
    work: float
    """How many times the baseline's work it does."""
    trials: list[int]
    accounts: list[Account]

    @property
    def seconds(self) -> list[float]:
        return [each.seconds for each in self.accounts]

    @property
    def trial(self) -> int:
        """The lower median, from which both time and account come."""
        return self.trials[lower_median_index(self.seconds)]

    @property
    def account(self) -> Account:
        return self.accounts[lower_median_index(self.seconds)]


def measure(run: StoredRun, series: int) -> list[Measured]:
    """The points that ran cleanly, smallest first. The first is the baseline."""
    found: list[Measured] = []
    for plan in run.info.series[series].points:
        trials = run.at(series, plan.workers)
        timed = [number for number, trial in trials.items() if trial.kind == "timed"]
        if not timed or any(trial.status != "ok" for trial in trials.values()):
            continue
        weak = found and run.info.spec.scaling == "weak"
        work = plan.workers / found[0].workers if weak else 1.0
        baseline = found[0].account if found else None
        accounts = [account(run.trace(number), baseline, work) for number in timed]
        found.append(Measured(plan.workers, work, timed, accounts))
    return found
