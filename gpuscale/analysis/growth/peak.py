"""The memory that a worker would need with more data, or among another number of workers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.growth.structure import Growth
from gpuscale.analysis.memory import Lot, MemoryAccount
from gpuscale.analysis.memory.ledger import NO_FAMILY
from gpuscale.core.intervals import spans


class Need(NamedTuple):
    """Bytes of the fullest worker."""

    whole: float
    """If nothing is spilled."""
    least: float
    """If all is spilled that can be."""
    lasting: float
    """Of those, what is still there between tasks."""
    spillable: float
    """The most results that it holds."""
    place: int
    """The line that owns most of `least`."""
    spill_limit: float = 0.0
    """Of a GPU, if the run set one."""

    def peak(self, limit: float | None, where: str) -> float:
        """Results are spilled to stay under a share of the limit, and temporaries come on top."""
        if not limit:
            return self.whole
        if where == "device":
            return max(self.whole - self.spilled(limit, where), self.least)
        level = thresholds.SPILLS_TO * limit + (self.least - self.lasting) / 2
        return max(min(self.whole, level), self.least)

    def spilled(self, limit: float | None, where: str) -> float:
        if where == "device":
            kept = self.spill_limit or thresholds.DEVICE_SPILLS_AT * (limit or np.inf)
            return max(self.spillable - kept, 0)
        return self.whole - self.peak(limit, where)

    def share_of(self, limit: float, where: str) -> float:
        """Above 1 a worker is killed, is paused for good, or is refused GPU memory."""
        if where == "device":
            return self.peak(limit, where) / (thresholds.USABLE_SHARE[where] * limit)
        usable = thresholds.KILLED_AT * limit, thresholds.USABLE_SHARE[where] * limit
        return max(self.least / usable[0], self.lasting / usable[1])


def _by_family(account: MemoryAccount, growth: Growth, scale: float, fewer: float) -> pd.DataFrame:
    """The factor for each kind of lot, and the bytes that one task must have as its inputs."""
    evidence = account.tasks.evidence
    edges, nbytes = evidence.trace["edges"], evidence.operations.nbytes
    source, target = edges["source"].to_numpy(), edges["target"].to_numpy()
    here = np.isin(source, account.stays["task"][account.stays["home"] == account.where])
    gathered = growth.count[source] * (growth.count[target] == 0) * (growth.temporary[target] > 0)
    given = nbytes[source] * here * scale ** (growth.result[source] + gathered)
    one = scale**growth.result
    piles_up = (growth.held > growth.result) | (growth.count == 0) & (evidence.graph.width > 1)
    rows = pd.DataFrame(
        {
            "held": scale**growth.held * np.where(piles_up, fewer, 1),
            "temporary": scale**growth.temporary,
            "unmanaged": scale**growth.left,
            "growth": scale ** (growth.count + growth.temporary) * fewer,
        }
    )
    weight = nbytes * one + 1
    family = account.tasks.family
    factors = (
        rows.mul(weight, axis=0).groupby(family).sum().div(np.bincount(family, weight), axis=0)
    )
    factors["temporary"] = rows["temporary"].groupby(family).max()
    factors["inputs"] = pd.Series(np.bincount(target, given, len(nbytes))).groupby(family).max()
    factors.loc[NO_FAMILY] = [scale * fewer, 1, 1, 1, 0]
    return factors


def _need(account: MemoryAccount, growth: Growth, scale: float, fewer: float) -> Need:
    factors = _by_family(account, growth, scale, fewer).to_dict()
    stays, found, shuffling = account.stays, [], account.tasks.shuffling
    away = stays[(stays["home"] == account.where) & (stays["tier"] != account.where)]
    trace = account.tasks.trace
    buffers = min(
        trace.shuffled_bytes * scale * fewer / trace.worker_count, thresholds.SHUFFLE_BUFFERS
    )
    since, until = spans(away)
    for moment in account.moments.values():
        out = (since <= moment.time) & (until > moment.time)
        spilled = away[out].groupby("family")["nbytes"].sum().items() if out.any() else ()
        lots = [
            lot._replace(
                nbytes=lot.nbytes * factors["growth" if lot.per_task else lot.kind][lot.family]
            )
            for lot in (*moment.lots, *(Lot("held", family, 0, n) for family, n in spilled))
        ]
        buffered = sum(
            lot.nbytes for lot in moment.lots if lot.family in shuffling and lot.kind != "held"
        )
        filling = max(min(buffered * scale, buffers) - buffered, 0)
        then = moment._replace(lots=tuple(lots), start=moment.start + filling)
        running = {lot.family for lot in lots if lot.kind == "temporary"}
        held, lasting = then.total("held"), then.start + then.total("unmanaged")
        inputs = sum(factors["inputs"][family] for family in running)
        least = lasting + then.total("temporary") + min(inputs, held)
        fixed = (lot for lot in lots if lot.kind != "held")
        place = max(fixed, key=lambda lot: lot.nbytes, default=Lot("held", 0, 0, 0)).place
        found.append(Need(then.total(), least, lasting, held, place))
    place = max(found, key=lambda need: need.least).place
    return Need._make(np.max(found, axis=0).tolist())._replace(place=place)


def needs(
    accounts: Sequence[MemoryAccount], growth: Growth, scale: float, fewer: float
) -> dict[str, Need]:
    """By memory. There are `fewer` times fewer workers than were measured, to share what piles up."""
    found: dict[str, list[Need]] = {}
    for account in accounts:
        found.setdefault(account.where, []).append(_need(account, growth, scale, fewer))
    return {
        where: Need._make(np.max(each, axis=0).tolist())._replace(
            place=max(each, key=lambda need: need.least).place
        )
        for where, each in found.items()
    }
