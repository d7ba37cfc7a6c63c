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
_VALUE = r"(?:-?\d{1,12}(?:\.\d+)?(?:e[-+]\d\d?)?|N/A|-?nan|inf)(?!\S)"
_ROW = re.compile(rf"(?<![\d.])(\d{{1,15}}) +\d+ +[a-z]\w+(?: +([a-z]+))?((?: +{_VALUE}){{4,}})")
_HEADER = re.compile(r"\btype +(?:(?:red)?op +)?(.*\bbusbw\b.*)")
_HALF = ["time", "algbw", "busbw", "errors"]
"""The usual columns, for rows that have lost their header: once out of place, and once in place."""
_OUT_OF_BOUNDS = re.compile(r"Out of bounds values *: *(\d{1,12})")
_FAILURE = re.compile(r"Test (?:NCCL|CUDA) failure .*")


def _number(text: str) -> float:
    return float(text) if text[:1].isdigit() else 0.0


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
        self.columns: list[str] = []
        """The header's names for the numbers after a row's type and reduction."""

    def feed(self, block: str) -> None:
        self.active |= any(mark in block for mark in ("busbw", "nThread", "Using devices"))
        for line in block.expandtabs(1).split("\n") if self.active else ():
            if len(line) < 1000:
                self._read(line)

    def _read(self, line: str) -> None:
        if row := _ROW.search(line):
            size, reduction, values = row.groups("")
            if halves := self._halves(values.split()):
                self._row(int(size), reduction, halves)
            else:
                self.log.coverage.leave_out(line)
        elif header := _HEADER.search(line):
            if self.run.rates:
                self.finish()
            self.columns = [name for name in header[1].split() if name != "timestamp"]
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

    def _halves(self, values: list[str]) -> list[dict[str, str]]:
        """The results out of place and in place, by column. Empty if they do not fit the header.

        A line of NCCL's own log may cut a row between the two.
        """
        names = self.columns or ["root"] * (len(values) % 2) + _HALF * 2
        root = {"root": values.pop(0)} if names[0] == "root" else {}
        half = list(dict.fromkeys(names[len(root) :]))
        fitting = (len(half), 2 * len(half)) if self.columns else (2 * len(half),)
        if len(values) not in fitting:
            return []
        starts = range(0, len(values), len(half))
        return [root | dict(zip(half, values[at:], strict=False)) for at in starts]

    def _row(self, size: int, reduction: str, halves: list[dict[str, str]]) -> None:
        run = self.run
        self.log.coverage.samples += 1
        run.reduces = reduction not in ("", "none") and halves[0].get("root", "-1") == "-1"
        for half in halves:
            algorithm, rate = (1e9 * _number(half.get(name, "")) for name in ("algbw", "busbw"))
            if rate > max(run.rates.values(), default=0) and algorithm:
                run.ratio = rate / algorithm
            if len(run.rates) == MAX_SIZES and size not in run.rates:
                del run.rates[min(run.rates)]
            run.rates[size] = max(run.rates.get(size, 0), rate)
            # In older releases the column is a rounding error instead, which is below 1.
            if (wrong := half.get("#wrong") or half.get("errors", ""))[:1].isdigit():
                run.wrong = (run.wrong or 0) + int(_number(wrong))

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
