"""Whether a worker count's time may be relied on, and whether two times differ. Every command asks here."""

import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account
from gpuscale.analysis.stats import Noise, pooled_noise, ratio_interval
from gpuscale.core.causes import Kind
from gpuscale.core.codes import Code
from gpuscale.core.finding import DOUBTED, Finding
from gpuscale.core.run import Timing
from gpuscale.report.results import Difference, Series
from gpuscale.report.wording.sweeps import LEFT_OUT

_WORTH_KNOWING = {
    Code.REHEARSAL,
    Code.GPU_UNUSED,
    Code.TRANSPORT_FALLBACK,
    Code.OVERSUBSCRIBED,
    Code.NOISY,
    Code.STAND_IN,
    Code.THROTTLED,
    Code.NVLINK_ERRORS,
    Code.SIZE_CHANGED,
}
_UNDISTURBED = (Kind.USEFUL, Kind.IO, Kind.MEMORY)
"""Other processes take their toll in the other classes, as waits for a core or for the scheduler."""


def doubts(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Why a worker count with these findings is recommended nowhere. There are none if it is trusted."""
    return tuple(f for f in dict.fromkeys(findings) if f.code in DOUBTED or f.severity == "unsound")


def timing(accounts: Sequence[Account], findings: Iterable[Finding], noise: Noise | None) -> Timing:
    """Each doubt widens the range in which a trusted measurement would have fallen."""
    least = most = 1.0
    for doubt in {(each.code, each.severity) for each in doubts(findings)}:
        if doubt[0] == Code.BUSY_MACHINE:
            shares = (
                sum(a.classes[k] for k in _UNDISTURBED) / a.seconds / a.slots for a in accounts
            )
            least *= statistics.median_low(shares) / thresholds.WIDE
        elif doubt[0] == Code.SHORT:
            least, most = least / thresholds.WIDE, most * thresholds.WIDE
        elif doubt[0] != Code.ANSWER_DIFFERS:
            least, most = 0.0, thresholds.UNBOUNDED
    bounds = max(least, 1 / thresholds.UNBOUNDED), most
    return Timing(seconds=tuple(each.seconds for each in accounts), noise=noise, bounds=bounds)


def in_turn(sides: Sequence[Sequence[float]], busy: bool) -> list[Timing]:
    """Of two forms that take turns until their difference is settled.

    A busy machine slows both, and shows in their noise, so it widens the range only a little.
    """
    noise, found = pooled_noise(sides), []
    for seconds in sides:
        wide = thresholds.WIDE if statistics.median_low(seconds) < thresholds.SHORT_SECONDS else 1.0
        bounds = 1 / (thresholds.WIDE if busy else wide), wide
        found.append(Timing(seconds=tuple(seconds), noise=noise, bounds=bounds))
    return found


class Judged(NamedTuple):
    result: Difference
    ratio: float
    """Of the lower medians, after over before."""
    low: float | None = None
    high: float | None = None
    """These two are None if the interval is too wide to say anything."""


def _noise(times: Timing) -> Noise | None:
    return times.noise and Noise(times.noise[0], times.noise[1] + thresholds.ASSUMED_FREEDOM)


def difference(
    before: Timing, after: Timing, changed: bool = True, confidence: float = thresholds.CONFIDENCE
) -> Judged:
    """A side with one trial shows no noise, so only a large difference counts, and only if `changed`."""
    old, new = (statistics.median_low(each.seconds) for each in (before, after))
    noise = _noise(after), _noise(before)
    interval = ratio_interval(after.seconds, before.seconds, confidence, noise)
    if not interval and changed and abs(new - old) > thresholds.ONE_TRIAL_SECONDS:
        low = min(after.seconds) / max(before.seconds) / thresholds.ONE_TRIAL_FACTOR
        interval = low, max(after.seconds) / min(before.seconds) * thresholds.ONE_TRIAL_FACTOR
    ratio = new / old
    if not interval:
        return Judged("inconclusive", ratio)
    low = interval[0] * after.bounds[0] / before.bounds[1]
    high = interval[1] * after.bounds[1] / before.bounds[0]
    if low > 1 and ratio > thresholds.LEAST_CHANGE:
        return Judged("slower", ratio, low, high)
    if high < 1 and ratio < 1 / thresholds.LEAST_CHANGE:
        return Judged("faster", ratio, low, high)
    if high > thresholds.UNBOUNDED * low:
        return Judged("inconclusive", ratio)
    narrow = max(high, 1 / low) <= thresholds.WIDE
    return Judged("same" if narrow else "inconclusive", ratio, low, high)


def caveats(series: Series) -> list[Finding]:
    """The warnings that go with its times into whatever is built on them."""
    found = [f for p in series.measured for f in p.findings]
    kept = [*doubts(found), *(f for f in found if f.code in _WORTH_KNOWING)]
    crowded = [f for f in kept if f.code == Code.OVERSUBSCRIBED]  # The smallest count says it.
    kept = list(dict.fromkeys(f for f in kept if f not in crowded[1:]))
    return [*(each.finding(series.title, LEFT_OUT) for each in series.failures), *kept]
