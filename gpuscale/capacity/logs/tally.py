"""The running sums of one GPU's samples. Their size does not grow with the log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gpuscale.capacity.logs.identity import Identity
from gpuscale.capacity.logs.results import LoggedGpu, MigSlice, Readings
from gpuscale.capacity.logs.times import seconds_from_first
from gpuscale.capacity.logs.xids import HARMLESS

STEPS = 200
CHARTED = {
    "utilization": "utilization",
    "memory_used": "memory_used_bytes",
    "temperature": "temperature_c",
    "power": "power_watts",
    "pcie_sent": "pcie_sent_bytes_per_second",
    "nvlink_sent": "nvlink_sent_bytes_per_second",
}
MEANS = {
    "utilization": "utilization",
    "memory_utilization": "memory_utilization",
    "sm_clock_mhz": "sm_clock",
    "memory_clock_mhz": "memory_clock",
    "throttled_share": "slowed",
    "pcie_sent_bytes_per_second": "pcie_sent",
    "pcie_received_bytes_per_second": "pcie_received",
    "nvlink_sent_bytes_per_second": "nvlink_sent",
    "nvlink_received_bytes_per_second": "nvlink_received",
}
PEAKS = {
    "peak_utilization": "utilization",
    "power_watts": "power",
    "power_limit_watts": "power_limit",
}
WHOLE_PEAKS = {
    "memory_bytes": "memory_total",
    "peak_memory_bytes": "memory_used",
    "mig": "mig",
    "temperature_c": "temperature",
    "memory_temperature_c": "memory_temperature",
    "uncorrected_ecc_errors": "ecc_uncorrected",
    "corrected_ecc_errors": "ecc_corrected",
    "lifetime_uncorrected_ecc_errors": "ecc_lifetime",
    "nvlink_errors": "nvlink_errors",
    "pcie_width": "pcie_width",
    "pcie_max_width": "pcie_max_width",
    "pcie_generation": "pcie_generation",
    "pcie_max_generation": "pcie_max_generation",
}
"""These three give the field of the log behind each key of the result."""


@dataclass(frozen=True)
class Sum:
    count: int = 0
    total: float = 0.0
    most: float = 0.0

    def __add__(self, other: "Sum") -> "Sum":
        return Sum(self.count + other.count, self.total + other.total, max(self.most, other.most))


class Course:
    """Sums over STEPS equal runs of samples. When they are full, each two become one."""

    def __init__(self) -> None:
        self.samples, self.width = 0, 1
        self.sums: dict[str, np.ndarray] = {}
        self.starts: list[str] = []
        self.end = ""

    def add(self, values: Mapping[str, np.ndarray], times: Sequence[str] | np.ndarray) -> None:
        while self.samples + len(times) > STEPS * self.width:
            self.width, self.starts = 2 * self.width, self.starts[::2]
            for sums in self.sums.values():
                sums[:] = np.pad(sums[:, ::2] + sums[:, 1::2], ((0, 0), (0, STEPS // 2)))
        steps = (self.samples + np.arange(len(times))) // self.width
        for name in CHARTED.keys() & values.keys():
            known, sums = ~np.isnan(values[name]), self.sums.setdefault(name, np.zeros((2, STEPS)))
            sums[0] += np.bincount(steps[known], values[name][known], STEPS)
            sums[1] += np.bincount(steps[known], minlength=STEPS)
        self.starts.extend(times[-self.samples % self.width :: self.width])
        self.samples, self.end = self.samples + len(times), times[-1]

    def seconds(self) -> list[float] | None:
        """Of each run's start and of the end. None unless they are all given, and in order."""
        seconds = seconds_from_first([*self.starts, self.end]) or [0]
        return seconds if seconds[-1] and seconds == sorted(seconds) else None

    def history(self, seconds: list[float] | None) -> Readings | None:
        steps = len(self.starts)
        values = {
            CHARTED[name]: tuple(total / n if n else None for total, n in sums.T[:steps].tolist())
            for name, sums in sorted(self.sums.items())
            if sums[1].any()
        }
        if not values:
            return None
        at = tuple(seconds[:-1] if seconds else range(0, self.samples, self.width))
        return Readings(unit="seconds" if seconds else "samples", at=at, values=values)


class Tally:
    def __init__(self, identity: Identity, source: str) -> None:
        self.identity, self.sources = identity, [source]
        self.sums: dict[str, Sum] = {}
        self.throttle_bits, self.samples, self.course = 0, 0, Course()
        self.slices: dict[int, dict[str, object]] = {}
        self.xids: dict[int, tuple[int | None, str | None]] = {}
        """By code: how many there were, and the text of the first."""
        self._totals: dict[str, float] = {}

    def growth(self, name: str, totals: np.ndarray) -> np.ndarray:
        """Of a counter since its last reading. The first says nothing, unless it is 0."""
        known, grown = ~np.isnan(totals), np.full(len(totals), np.nan)
        if len(seen := totals[known]):
            steps = np.diff(seen, prepend=self._totals.get(name, np.nan))
            # A counter that falls has started again.
            grown[known] = np.where((steps < 0) | (seen == 0), seen, steps)
            self._totals[name] = seen[-1]
        return grown

    def add(self, values: Mapping[str, np.ndarray], times: Sequence[str] | np.ndarray) -> None:
        for name, column in values.items():
            if len(known := column[~np.isnan(column)]):
                found = Sum(len(known), float(known.sum()), float(known.max()))
                self.sums[name] = self.sums.get(name, Sum()) + found
                if name == "throttle":
                    self.throttle_bits |= int(np.bitwise_or.reduce(known.astype(np.int64)))
                for code in np.unique(known[known > 0])[:200] if name == "xid" else ():
                    self.xids.setdefault(int(code), (None, None))
        self.samples += len(times)
        self.course.add(values, times)

    def count_xid(self, code: int, text: str | None, count: int | None = 1) -> None:
        before, first = self.xids.get(code, (None, None))
        if first and text and HARMLESS.search(first) and not HARMLESS.search(text):
            first = text
        self.xids[code] = ((before or 0) + (count or 0) or None, first or text)

    def absorb(self, other: "Tally") -> None:
        """Takes in what another file says of the same GPU."""
        self.identity = self.identity.joined(other.identity)
        self.sources += other.sources
        for name, found in other.sums.items():
            self.sums[name] = self.sums.get(name, Sum()) + found
        for code, (count, text) in other.xids.items():
            self.count_xid(code, text, count)
        for device, known in other.slices.items():
            self.slices.setdefault(device, {}).update(known)
        self.throttle_bits |= other.throttle_bits
        self.samples += other.samples
        self.course = max(self.course, other.course, key=lambda each: each.samples)

    def _memory_repair(self) -> str | None:
        states = (s for s in ("failed", "pending") if self.sums.get(f"repair_{s}", Sum()).most)
        return next(states, "none" if "repair_pending" in self.sums else None)

    def record(self, title: str, charted: bool) -> LoggedGpu:
        sums, seconds = self.sums, self.course.seconds()
        return LoggedGpu.model_validate(
            {key: part or None for key, part in self.identity._asdict().items()}
            | {key: sums[n].total / sums[n].count for key, n in MEANS.items() if n in sums}
            | {key: sums[name].most for key, name in PEAKS.items() if name in sums}
            | {key: round(sums[name].most) for key, name in WHOLE_PEAKS.items() if name in sums}
            | ({"mig": True} if self.slices or self.identity.instance else {})
            | {
                "title": title,
                "sources": self.sources,
                "samples": self.samples,
                "seconds": seconds[-1] if seconds else None,
                "throttle_reasons": self.throttle_bits if "throttle" in sums else None,
                "memory_repair": self._memory_repair(),
                "mig_slices": [
                    MigSlice.model_validate({"device": device} | known)
                    for device, known in sorted(self.slices.items())
                ],
                "history": self.course.history(seconds) if charted else None,
                "pcie_replays": round(sums["pcie_replays"].total)
                if "pcie_replays" in sums
                else None,
            }
        )
