"""The output of the programs of nccl-tests."""

import re
from dataclasses import dataclass, field

from gpuscale.capacity.logs.identity import Identity
from gpuscale.capacity.logs.log import Log
from gpuscale.capacity.logs.readers.base import Reader
from gpuscale.capacity.logs.results import Collective
from gpuscale.core.errors import InputError

MAX_RUNS = 1000
MAX_SIZES = 1000
_RANK = re.compile(
    r"Rank +(\d{1,7}) .{0,60}?on +(\S+) +device +(\d+) +\[([^\]]*)\] +([^#]*)", re.IGNORECASE
)
_NAMED = re.compile(r"(?:test starting: |/|^\W*)(\w{1,30}?)_perf\b")
_NUMBER = r"\d{1,12}(?:\.\d+)?(?:e[-+]\d\d?)?"
_HALF = rf" +{_NUMBER} +({_NUMBER}) +({_NUMBER}) +(\S+)"
"""Time, algorithm bandwidth, bus bandwidth and errors: once out of place, and once in place."""
_ROW = re.compile(rf"(?<![\d.])(\d{{1,15}}) +\d+ +[a-z]\w+(?: +([a-z]+))?(?: +(-?\d+))?{_HALF * 2}")
_OUT_OF_BOUNDS = re.compile(r"Out of bounds values *: *(\d{1,12})")
_FAILURE = re.compile(r"Test (?:NCCL|CUDA) failure .*")


@dataclass
class _Run:
    operation: str | None = None
    ranks: dict[int, Identity] = field(default_factory=dict)
    rates: dict[int, float] = field(default_factory=dict)
    wrong: int | None = None
    ratio: float = 0.0
    """Of the bus bandwidth to the algorithm's, at the peak."""
    reduces: bool = True

    def known_operation(self) -> str | None:
        """Only newer releases print it. An all-reduce's ratio is 2(n - 1)/n, which no other has."""
        count = max(self.ranks, default=-1) + 1
        fits = abs(self.ratio - 2 * (count - 1) / count) < 0.03 if count else self.ratio > 1.2
        return self.operation or ("all_reduce" if fits and self.reduces else None)


class Nccl(Reader):
    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.run, self.active = _Run(), False

    def feed(self, block: str) -> None:
        self.active |= any(mark in block for mark in ("busbw", "nThread", "Using devices"))
        for line in block.expandtabs(1).split("\n") if self.active else ():
            if len(line) < 1000:
                self._read(line)

    def _read(self, line: str) -> None:
        if row := _ROW.search(line):
            self._row(*row.groups(""))
        elif "nThread" in line or "_perf" in line:
            named = _NAMED.search(line)
            if self.run.rates or (self.run.ranks and "nThread" in line):
                self.finish()
            self.run.operation = (
                named[1] if named and "concluded" not in line else self.run.operation
            )
        elif rank := _RANK.search(line):
            if self.run.rates:
                self.finish()
            number, host, device, bus, name = rank.groups()
            gpu = Identity(host, device, "", "", bus, name.strip())
            self.run.ranks[int(number)] = gpu
            self.log.gpu(gpu._replace(host="" if host == "localhost" else host))
        elif wrong := _OUT_OF_BOUNDS.search(line):
            self.run.wrong = max(self.run.wrong or 0, int(wrong[1])) or self.run.wrong
            self.finish()
        elif failure := _FAILURE.search(line):
            self.log.is_in("nccl-tests")
            self.log.error(f"nccl-tests did not finish: {failure[0]}")

    def _row(self, size: str, reduction: str, root: str, *halves: str) -> None:
        run = self.run
        run.reduces = reduction not in ("", "none") and root in ("", "-1")
        for algorithm, bus, errors in (halves[:3], halves[3:]):
            rate = float(bus) * 1e9
            if rate > max(run.rates.values(), default=0) and float(algorithm):
                run.ratio = float(bus) / float(algorithm)
            if len(run.rates) == MAX_SIZES and int(size) not in run.rates:
                del run.rates[min(run.rates)]
            run.rates[int(size)] = max(run.rates.get(int(size), 0), rate)
            if re.fullmatch(r"\d{1,12}", errors):  # Older releases give a rounding error instead.
                run.wrong = (run.wrong or 0) + int(errors)

    def finish(self) -> None:
        run, self.run = self.run, _Run()
        if not (run.rates or run.ranks):
            return
        if len(self.log.collectives) == MAX_RUNS:
            raise InputError(
                f"{self.log.source} has more than the limit of {MAX_RUNS:,} NCCL runs."
            )
        names = {gpu.name for gpu in run.ranks.values()}
        self.log.is_in("nccl-tests")
        self.log.collectives.append(
            Collective(
                source=self.log.source,
                operation=run.known_operation(),
                ranks=max(run.ranks) + 1 if run.ranks else None,
                hosts=len({gpu.host for gpu in run.ranks.values()}) or None,
                gpu=" and ".join(sorted(names)) or None,
                peak_bytes_per_second=max(run.rates.values(), default=None),
                wrong_values=run.wrong,
                bytes_per_second=dict(sorted(run.rates.items())),
            )
        )
