"""What the readers have found in one file so far."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from gpuscale.capacity.logs.coverage import Coverage
from gpuscale.capacity.logs.fields import (
    COUNTERS,
    FIELDS,
    NVLINK_ERRORS,
    STANDS_IN_FOR,
    THROTTLE_BITS,
    UNREADABLE,
)
from gpuscale.capacity.logs.identity import Identity
from gpuscale.capacity.logs.results import Collective
from gpuscale.capacity.logs.tally import Tally
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding
from gpuscale.core.hardware import Topology
from gpuscale.run.preflight.health import SLOWED_BITS

MAX_GPUS = 4096
MOST_ERRORS = 20
Columns = Mapping[str, Sequence[str]]
"""Cells as text, by the name of a field, of a part of an Identity, or `time`."""


def _cells(column: Sequence[str]) -> np.ndarray:
    return np.array(column, dtype=object)


@lru_cache(2**17)
def _number(name: str, text: str) -> float:
    return FIELDS[name].read(text)


def numbers(name: str, column: Sequence[str]) -> np.ndarray:
    """A log repeats few values many times, so each is read once."""
    codes, texts = pd.factorize(_cells(column))
    return np.array([_number(name, text[:80]) for text in texts])[codes]


def _completed(values: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """With the fields that follow from others."""
    missing = np.full(len(next(iter(values.values()), ())), np.nan)

    def fill(name: str, other: np.ndarray) -> None:
        own = values.get(name, missing)
        values[name] = np.where(np.isnan(own), other, own)

    for other, name in STANDS_IN_FOR.items():
        if other in values:
            fill(name, values.pop(other))
    if errors := [values.pop(name) for name in NVLINK_ERRORS if name in values]:
        fill(
            "nvlink_errors",
            np.where(np.isnan(errors).all(axis=0), np.nan, np.nansum(errors, axis=0)),
        )
    if "memory_free" in values:
        rest = values["memory_free"] + np.nan_to_num(values.get("memory_reserved", missing))
        fill("memory_total", values.get("memory_used", missing) + rest)
        fill("memory_used", values["memory_total"] - rest)
    reasons = values.get("throttle", missing)
    bits, known = np.nan_to_num(reasons).astype(np.int64), ~np.isnan(reasons)
    for name in THROTTLE_BITS.keys() & values.keys():
        active, bit = values.pop(name), THROTTLE_BITS[name]
        bits |= (active > 0) * bit
        # The power cap alone does not say whether anything worse slowed the GPU.
        known |= ~np.isnan(active) & bool(bit & SLOWED_BITS)
    values["throttle"] = np.where(known, bits, np.nan)
    values["slowed"] = np.where(known, bits & SLOWED_BITS > 0, np.nan)
    return values


class Log:
    def __init__(self, source: str) -> None:
        self.source = source
        self.formats: dict[str, None] = {}
        self.versions: dict[str, str] = {}
        self.tallies: list[Tally] = []
        self.errors: dict[str, bool] = {}
        """What the driver or a program complained of, and whether that is a fault."""
        self.collectives: list[Collective] = []
        self.topology = Topology()
        self.findings: dict[Finding, None] = {}
        self.coverage = Coverage()
        self._by_key: dict[tuple[str, str], list[Tally]] = {}
        self._rows: list[dict[str, str]] = []

    def is_in(self, form: str) -> None:
        self.formats[form] = None

    def say(self, message: str, fix: str = "") -> None:
        self.findings[Finding(code=Code.LOG_READING, message=message, fix=fix)] = None

    def error(self, text: str, fault: bool = True) -> None:
        if len(self.errors) < MOST_ERRORS or (fault and not any(self.errors.values())):
            self.errors[" ".join(text[:300].split()).rstrip(".")] = fault

    def gpu(self, mention: Identity) -> Tally:
        """The tally of the GPU that a line names, new if it agrees with none so far."""
        identity = mention.cleaned()
        near = (each for key in identity.keys for each in self._by_key.get(key, ()))
        tally = next((each for each in near if each.identity.agrees_with(identity)), None)
        if tally is None:
            if len(self.tallies) == MAX_GPUS:
                raise InputError(f"{self.source} has more than the limit of {MAX_GPUS:,} GPUs.")
            self.tallies.append(tally := Tally(identity, self.source))
        tally.identity = tally.identity.joined(identity)
        for key in identity.keys:
            if tally not in self._by_key.setdefault(key, []):
                self._by_key[key].append(tally)
        return tally

    def add(self, columns: Columns) -> None:
        """Samples, in order. A cell that cannot be read is unknown."""
        count = len(next(iter(columns.values()), ()))
        read = {name: numbers(name, cells) for name, cells in columns.items() if name in FIELDS}
        self.coverage.samples += count
        for name, column in read.items():
            self.coverage.count(name, column)
        values = {name: np.where(v == UNREADABLE, np.nan, v) for name, v in read.items()}
        parts = {name: _cells(columns[name]) for name in Identity._fields if name in columns}
        groups = np.zeros(count, dtype=np.int64)
        for cells in parts.values():
            groups = pd.factorize(groups * count + pd.factorize(cells)[0])[0]
        rows_of: dict[Tally, list[np.ndarray]] = {}
        for rows in pd.Series(groups).groupby(groups).indices.values():
            mention = Identity(**{name: cells[rows[0]] for name, cells in parts.items()})
            rows_of.setdefault(self.gpu(mention), []).append(rows)
        times = _cells(columns.get("time", [""] * count))
        for tally, several in rows_of.items():
            rows = np.sort(np.concatenate(several))
            own = {name: column[rows] for name, column in values.items()}
            own |= {name: tally.growth(name, own[name]) for name in COUNTERS & own.keys()}
            tally.add(_completed(own), times[rows])

    def add_row(self, row: dict[str, str]) -> None:
        """One sample, which counts at the next `flush`."""
        self._rows.append(row)

    def flush(self) -> None:
        rows, self._rows = self._rows, []
        if rows:
            names = set[str]().union(*rows)
            self.add({name: [row.get(name, "") for row in rows] for name in names})
