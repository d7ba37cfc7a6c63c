"""How a series grows with its data, and the memory that a worker then needs."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from gpuscale.analysis import thresholds
from gpuscale.analysis.growth import (
    Fitted,
    Growth,
    Need,
    Sample,
    assumed_growth,
    fitted,
    measured_sizes,
    needs,
    partitioning,
)
from gpuscale.core.run import StoredRun
from gpuscale.report.lines import Source
from gpuscale.report.memory import fullest
from gpuscale.report.prediction_results import DataGrowth, GrowingLine, PredictedMemory
from gpuscale.report.selection import Measured, measure
from gpuscale.report.wording import predictions as wording


class Sizes(NamedTuple):
    """Runs of one job on several sizes of its data, smallest first."""

    runs: Sequence[StoredRun]
    sizes: Sequence[float]
    measure: str


def _sample(point: Measured) -> Sample:
    return Sample(point.evidence(), point.account)


def _point_like(run: StoredRun, workload: str | None, workers: int | None = None) -> Measured:
    """Of that job, or else of the run's only one, at the nearest worker count."""
    plans = run.info.series
    named = [n for n, plan in enumerate(plans) if workload in (None, plan.workload)]
    alone = len({plan.workload for plan in plans}) == 1
    for series in named or range(len(plans) * alone):
        if points := measure(run, series):
            return min(points, key=lambda each: abs(each.workers - (workers or math.inf)))
    raise wording.nothing_to_fit(run.path)


def by_size(
    runs: Sequence[StoredRun], workload: str | None, given: Sequence[float] | None
) -> Sizes | None:
    """None if their sizes cannot be told apart. Raises InputError if they are not of one job."""
    samples = [_sample(_point_like(run, workload, 1)) for run in runs]
    for run, sample in zip(runs[1:], samples[1:], strict=True):
        work = sample.families["work"]
        if work[work.index.isin(samples[0].families.index)].sum() <= work.sum() / 4:
            raise wording.another_job(runs[0].path, run.path)
    if given and (len(given) != len(runs) or len(set(given)) < len(given)):
        raise wording.bad_sizes(given, len(runs))
    if not (found := ("given", list(given)) if given else measured_sizes(samples)):
        return None
    sizes, ordered = zip(
        *sorted(zip(found[1], runs, strict=True), key=lambda pair: pair[0]), strict=True
    )
    return Sizes(ordered, sizes, found[0])


class MoreData:
    """Of the largest measured worker count. `growths` has each way of growing that is possible."""

    def __init__(
        self,
        run: StoredRun,
        series: int,
        points: Sequence[Measured],
        scale: float,
        sizes: Sizes | None,
    ) -> None:
        self.run, self.plan, self.points, self.scale = run, run.info.series[series], points, scale
        self.sizes, self.sample = sizes, _sample(points[-1])
        self.needs: dict[tuple[Growth, int], dict[str, Need]] = {}

    @cached_property
    def _fitted(self) -> Fitted | None:
        if not self.sizes:
            return None
        name, workers = self.plan.workload, self.points[-1].workers
        smaller = [_sample(_point_like(run, name, workers)) for run in self.sizes.runs[:-1]]
        return fitted([*smaller, self.sample], self.sizes.sizes, self.scale)

    @cached_property
    def growths(self) -> dict[str, Growth]:
        """By what becomes of the partitions. The likelier comes first."""
        if self._fitted:
            return {self._fitted.partitions: self._fitted.growth}
        evidence = self.sample.evidence
        known = partitioning(evidence) if self.scale != 1 else "more"
        return {
            way: assumed_growth(evidence, way)
            for way in ((known,) if known else ("more", "larger"))
        }

    def _lines(self) -> Iterator[GrowingLine]:
        source = Source(self.sample.evidence.trace)
        found = self._fitted.lines if self._fitted else []
        by_line = {each.place: each for each in sorted(found, key=self._then)}
        for place, seconds, power, memory in sorted(by_line.values(), key=self._then, reverse=True):
            yield GrowingLine(
                **source.at(*place or ("", 0)),
                seconds=seconds,
                power=power,
                memory_power=memory,
                faster_than_the_data=max(power, memory or 0) > 1 + thresholds.OTHER_POWER,
            )

    def _then(self, line: Any) -> float:
        return float(line.seconds * max(self.scale, 2) ** line.power)

    def described(self) -> dict[str, Any]:
        if self.scale == 1 and not self.sizes:
            return {}
        sizes = [each / self.sizes.sizes[-1] for each in self.sizes.sizes] if self.sizes else [1.0]
        data = DataGrowth.model_validate(
            {
                "sizes": sizes,
                "sized_by": self.sizes and self.sizes.measure,
                "partitions": next(iter(self.growths)),
                "assumed": len(self.growths) > 1,
            }
        )
        return {"data": data, "growth": tuple(self._lines())}

    def _limit(self, where: str, workers: int, own_machine: bool) -> int | None:
        """On the measured machine, more workers share the same memory. More GPUs bring more hosts."""
        info = self.sample.evidence.trace.info
        first, gpus = (
            info.workers[0],
            len(self.run.info.hardware.gpus) * (self.plan.device == "gpu"),
        )
        if where == "device":
            return first.gpu_memory_bytes
        beside = min(workers, gpus or workers) if info.cores and own_machine else 1
        return min(
            filter(None, (first.memory_limit, (first.host_memory_bytes or 0) // beside)),
            default=None,
        )

    def _needs(self, growth: Growth, workers: int) -> dict[str, Need]:
        if (growth, workers) not in self.needs:
            found = needs(
                self.sample.accounts, growth, self.scale, self.points[-1].workers / workers
            )
            if "device" in found:  # What a GPU spills, its host holds.
                if (own := self.run.info.gpu_memory) and own.spill_limit_bytes:
                    found["device"] = found["device"]._replace(spill_limit=own.spill_limit_bytes)
                more = found["device"].spilled(self._limit("device", workers, True), "device")
                host = found["host"]
                found["host"] = host._replace(
                    whole=host.whole + more, spillable=host.spillable + more
                )
            self.needs[growth, workers] = found
        return self.needs[growth, workers]

    def _fits(self, where: str, workers: int, limit: int | None) -> bool | None:
        """None if it is close, or depends on how the data grows. The measured peak leaves no doubt."""
        if self.scale <= 1 and any(point.workers == workers for point in self.points):
            return True
        if not limit:
            return None
        shares = [
            self._needs(each, workers)[where].share_of(limit, where)
            for each in self.growths.values()
        ]
        return False if shares[0] > 1 else max(shares) * (1 + thresholds.MEMORY_MARGIN) <= 1 or None

    def memory(self, workers: int, own_machine: bool = True) -> list[PredictedMemory]:
        """The memory that does not fit comes first. Empty if memory was not recorded."""
        found, source = [], Source(self.sample.evidence.trace)
        for where in (each.where for each in fullest(self.sample.accounts)):
            need, *other = (self._needs(each, workers)[where] for each in self.growths.values())
            limit = self._limit(where, workers, own_machine)
            found.append(
                PredictedMemory(
                    where=where,
                    peak_bytes=need.peak(limit, where),
                    limit_bytes=limit,
                    fits=self._fits(where, workers, limit),
                    spilled_bytes=need.spilled(limit, where),
                    least_bytes=need.least,
                    whole_bytes=need.whole,
                    least_bytes_if_larger=other[0].least if other else None,
                    **source.at(*self.sample.tasks.places[need.place] or ("", 0)),
                )
            )
        return sorted(found, key=lambda each: (each.fits is not False, bool(each.fits)))

    def spill_seconds(self, memory: Sequence[PredictedMemory], workers: int) -> float:
        """For each worker to write and read back what it spills beyond the growth of its measured spill."""
        stalls, seconds = self.sample.evidence.trace["stalls"], 0.0
        for each in memory:
            tier = "disk" if each.where == "host" else "host"
            before = (
                stalls["nbytes"][stalls["kind"] == f"spill-{tier}"].sum() * self.scale / workers
            )
            seconds += max(each.spilled_bytes - before, 0) / thresholds.SPILL_RATE[tier]
        return seconds
