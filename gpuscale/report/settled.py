"""Whether more repeats could change what a series says."""

from typing import NamedTuple

from gpuscale.analysis import thresholds
from gpuscale.analysis.stats import is_near, is_steady
from gpuscale.core.causes import GOOD_EFFICIENCY
from gpuscale.core.run import StoredRun
from gpuscale.report.loss import loss
from gpuscale.report.selection import Measured, counted, measure_ends
from gpuscale.report.verdict import scaling_verdict


class Agreement(NamedTuple):
    repeats: int
    """Those that, taken alone, give the verdict of the median one."""
    divided: bool
    near_the_line: bool
    """The efficiency is within its noise of the one that `none` needs."""

    @property
    def close(self) -> bool:
        return self.divided or self.near_the_line


def agreement(point: Measured, base: Measured) -> Agreement:
    median, *losses = (loss(e, base.account, point.work) for e in (point.account, *point.accounts))
    verdict, *verdicts = (scaling_verdict(e, [e], 0, ())[0] for e in (median, *losses))
    same = verdicts.count(verdict)
    near = is_near(median.efficiency, GOOD_EFFICIENCY, point.seconds, base.seconds)
    return Agreement(same, same < thresholds.AGREEING * len(verdicts), near)


def unsettled(run: StoredRun, series: int) -> set[int]:
    """The worker counts that are noisy, and those behind a close verdict at the largest worker count."""
    points = counted(run, series)
    times = {each.workers: [run.trials[n].seconds or 0 for n in each.trials] for each in points}
    found = {workers for workers, seconds in times.items() if not is_steady(seconds)}
    if len(points) > 1 and not {points[0].workers, points[-1].workers} <= found:
        base, last = measure_ends(run, series)
        if not (base.unsound or last.unsound):
            agreed = agreement(last, base)
            found.update([last.workers] * agreed.close, [base.workers] * agreed.near_the_line)
    return found
