"""Which lines own a worker's memory at its peak, what keeps it alive, and what would have fitted."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.memory import (
    Lot,
    MemoryAccount,
    Moment,
    Shortage,
    memory_accounts,
    shortage_of,
)
from gpuscale.analysis.memory.ledger import Kind
from gpuscale.analysis.memory.owners import NO_PLACE, TaskPlaces
from gpuscale.core.trace import NO_FRAME, NO_TASK
from gpuscale.report.lines import Source
from gpuscale.report.memory_results import KeptBy, MemoryLine, MemoryUse, OutOfMemory, Peak


class _Owner(NamedTuple):
    place: int
    kind: Kind
    kept_by: KeptBy


def _scattered(tasks: TaskPlaces, stays: pd.DataFrame) -> Iterator[tuple[_Owner, float]]:
    """Results that no task made. The client was waiting on its line when they arrived."""
    places = tasks.of_frames(tasks.evidence.code.client_frames(stays["start"]))
    for place, nbytes in stays["nbytes"].groupby(places).sum().items():
        if tasks.evidence.source.call(tasks.places[place], "scatter"):
            yield _Owner(place, "held", "future"), nbytes / stays["nbytes"].sum()


def _holders(tasks: TaskPlaces, stays: pd.DataFrame) -> Iterator[tuple[_Owner, float]]:
    """What is persisted belongs to the line that persists it, and the rest to the line that made it."""
    evidence, trace = tasks.evidence, tasks.trace
    if not evidence.code.frames or stays.empty:
        return
    if (stays["task"] == NO_TASK).all():
        yield from _scattered(tasks, stays)
        return
    task, edges, sent = stays["task"].to_numpy(), trace["edges"], trace["submissions"]
    last_use = np.full(len(tasks.family), -np.inf)
    np.maximum.at(last_use, edges["source"].to_numpy(), evidence.on_host[1][edges["target"]])
    released = trace["held"].groupby("task")["stop"].max()[task].to_numpy()
    # A future that was dropped at once holds nothing: its result goes when its last reader ends.
    dropped = (released < trace.seconds) & (released < last_use[task] + thresholds.RELEASE_SECONDS)
    wanted, submission = stays["wanted"].to_numpy(), evidence.lines.submission[task]
    persisted = wanted & (np.append(sent["call"].astype(str), "")[submission] == "persist")
    kept_by = np.select([persisted, wanted & ~dropped], ["persist", "future"], "later task")
    at_persist = tasks.of_frames(np.append(sent["frame"], NO_FRAME)[submission])
    place = np.where(persisted, at_persist, tasks.of_tasks[task])
    for (line, why), nbytes in stays["nbytes"].groupby([place, kept_by]).sum().items():
        yield _Owner(line, "held", why), nbytes / stays["nbytes"].sum()


def _owned(
    tasks: TaskPlaces, account: MemoryAccount | None, moment: Moment
) -> dict[_Owner, list[Lot]]:
    found = defaultdict(list)
    stays = account.held_at(np.nextafter(moment.time, np.inf)) if account else pd.DataFrame()
    growing = {lot.place for lot in moment.lots if lot.per_task}
    for lot in moment.lots:
        if lot.kind == "held":
            for owner, share in _holders(tasks, stays[stays["family"] == lot.family]):
                found[owner].append(lot._replace(nbytes=lot.nbytes * share))
        elif lot.kind == "temporary":
            found[_Owner(lot.place, lot.kind, "running task")].append(lot)
        elif lot.family in tasks.shuffling:
            found[_Owner(lot.place, lot.kind, "later task")].append(lot)
        else:
            found[
                _Owner(lot.place, lot.kind, "growth" if lot.place in growing else "no task")
            ].append(lot)
    return found


def _lines(
    tasks: TaskPlaces,
    own: MemoryAccount | None,
    moment: Moment,
    where: Any,
    accounts: Sequence[MemoryAccount],
) -> Iterator[MemoryLine]:
    workers, source = tasks.trace.info.workers, Source(tasks.trace)
    least = max(thresholds.LISTED_BYTES, (1 - thresholds.PLATEAU) * moment.total())
    others = [
        _owned(tasks, each, each.near(moment.time))
        for each in accounts
        for info in [workers[each.workers[0]]]
        if each is not own and each.where == where
        if info.joined <= moment.time < (info.left or math.inf)
    ]
    for owner, lots in _owned(tasks, own, moment).items():
        nbytes = sum(lot.nbytes for lot in lots)
        if (place := tasks.places[owner.place]) and nbytes >= least:
            elsewhere = sum(lot.nbytes for each in others for lot in each.get(owner, ()))
            yield MemoryLine(
                **source.at(*place),
                bytes=nbytes,
                kind=owner.kind,
                where=where,
                kept_by=owner.kept_by,
                bytes_per_task=max(lot.per_task for lot in lots) or None,
                bytes_on_all_workers=nbytes + elsewhere,
            )


def _peak(account: MemoryAccount, moment: Moment, asked: float = 0.0) -> Peak:
    return Peak(
        where=account.where,
        worker=account.workers[0],
        seconds=max(moment.time, 0),
        peak_bytes=moment.total() - asked,
        limit_bytes=account.limit,
        start_bytes=moment.start,
        held_bytes=moment.total("held"),
        temporary_bytes=moment.total("temporary") - asked,
        unmanaged_bytes=moment.total("unmanaged"),
        spilled_bytes=account.spilled(np.array([moment.time]))[0],
    )


def _what_would_fit(evidence: Evidence, short: Shortage) -> dict[str, Any]:
    """On the host, a worker stops working well before it is killed."""
    share = thresholds.USABLE_SHARE[short.where]
    needed, room = (short.used or 0) + short.asked, share * (short.limit or 0)
    info = evidence.trace.info.workers[short.worker]
    beside = sum(w.host == info.host and not w.joined for w in evidence.trace.info.workers)
    found: dict[str, Any] = {"limit_that_fits": needed / share or None}
    if short.where == "host" and info.host_memory_bytes:
        found["beyond_the_machine"] = beside * needed > info.host_memory_bytes
    if not short.moment or needed <= room or not (short.account or short.place):
        return found
    temporary, held = (short.moment.total(kind) for kind in ("temporary", "held"))
    if (left := room - (needed - temporary)) > thresholds.SPARE_MEMORY * room:
        found["smaller_by"] = max(math.ceil(temporary / left), 2)
    return found | {"hold_less_bytes": needed - room if held > needed - room else None}


def _out_of_memory(evidence: Evidence, tasks: TaskPlaces, short: Shortage) -> OutOfMemory:
    place = tasks.places[short.place] if short.place != NO_PLACE else None
    frames = (each for own in evidence.hot.frames.of_stack.values() for each in own)
    group = next((each.function for each in frames if place and each.place == place), None)
    if short.task != NO_TASK:
        group = evidence.trace["tasks"]["group"].iloc[short.task]
    return OutOfMemory(
        ended_by=short.ended_by,
        where=short.where,
        task_group=group,
        file=place and place.file,
        line=place and place.line,
        used_bytes=short.used,
        asked_bytes=short.asked,
        limit_bytes=short.limit,
        **_what_would_fit(evidence, short),
    )


def fullest(accounts: Sequence[MemoryAccount]) -> list[MemoryAccount]:
    """One for each memory. The device comes first, unless the host is fuller and near its limit."""

    def fullness(account: MemoryAccount) -> tuple[float, bool]:
        share = account.used.max() / (account.limit or math.inf)
        return share * (share > thresholds.SPILLS_AT), account.where == "device"

    by_size = {each.where: each for each in sorted(accounts, key=lambda each: each.used.max())}
    return sorted(by_size.values(), key=fullness, reverse=True)


def memory_use(evidence: Evidence) -> MemoryUse | None:
    """None if memory was not recorded."""
    return evidence.derived(_memory_use)


def _memory_use(evidence: Evidence) -> MemoryUse | None:
    accounts = memory_accounts(evidence)
    short = shortage_of(evidence, accounts)
    if not (accounts or short):
        return None
    tasks = short.tasks if short else accounts[0].tasks
    shown = [each for each in fullest(accounts) if not short or each.where != short.where]
    peaks = [_peak(each, each.peak) for each in shown]
    if any(each.where == "device" for each in accounts) and evidence.trace.info.workers[0].stand_in:
        shown = [
            each for each in shown if each.where == "device"
        ]  # Its arrays are on the host too.
    lines = [line for a in shown for line in _lines(tasks, a, a.peak, a.where, accounts)]
    if short and short.moment:
        lines += _lines(tasks, short.account, short.moment, short.where, accounts)
        peaks[:0] = [_peak(short.account, short.moment, short.asked)] if short.account else []
    return MemoryUse(
        where=short.where if short else peaks[0].where,
        peak_bytes=short.used if short else peaks[0].peak_bytes,
        limit_bytes=short.limit if short else peaks[0].limit_bytes,
        lines=tuple(sorted(lines, key=lambda line: -line.bytes)),
        peaks=tuple(peaks),
        out_of_memory=_out_of_memory(evidence, tasks, short) if short else None,
    )
