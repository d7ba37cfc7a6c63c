"""Builds the replay's model from a trial's evidence, and fits the limits that it ran into."""

import math
from dataclasses import replace

import numpy as np

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account
from gpuscale.analysis.evidence import Evidence
from gpuscale.analysis.evidence.stages import stages_of
from gpuscale.analysis.evidence.transport import slow_sends
from gpuscale.analysis.replay.links import fit_link
from gpuscale.analysis.replay.model import ReplayModel
from gpuscale.analysis.replay.simulation import replay
from gpuscale.core.causes import ON_DEVICE, Cause, Kind
from gpuscale.core.intervals import Floats, Grid, Ints, overlap, ratio, spans, union_seconds
from gpuscale.core.trace import SPILLS, Trace

_WAITS = (*ON_DEVICE, Cause.TRANSFER)
_MODELLED = {*_WAITS, Cause.STORAGE, Cause.DECODE, Cause.SERIALIZATION, Cause.SHUFFLE, Cause.SPILL}
_MODELLED |= {Cause.CORE_WAIT, Cause.SETUP}


def _own_work(evidence: Evidence) -> dict[Cause, Floats]:
    """The causes inside tasks for which the simulation has no resource. Computing is one."""
    return {cause: s for cause, s in evidence.inside.items() if cause not in _MODELLED}


def _useful(evidence: Evidence) -> Floats:
    return np.sum([s for cause, s in evidence.inside.items() if cause.kind == Kind.USEFUL], axis=0)


def _setup_on_core(evidence: Evidence) -> Floats:
    tasks, setup = evidence.trace["tasks"], evidence.inside[Cause.SETUP]
    if not setup.any():
        return setup
    usual = (
        tasks["cpu"].where(setup == 0).groupby(tasks["group"], observed=True).transform("median")
    )
    return np.clip((tasks["cpu"] - usual).fillna(0).to_numpy(), 0, setup)


def _setups(evidence: Evidence) -> tuple[Ints, list[tuple[float, float]]]:
    seconds, on_core = evidence.inside[Cause.SETUP], _setup_on_core(evidence)
    group = evidence.trace["tasks"]["group"].cat.codes.to_numpy()
    place, costs = np.full(len(group), -1), []
    for number, each in enumerate(np.unique(group[seconds > 0])):
        place[group == each], paid = number, (group == each) & (seconds > 0)
        costs.append((float(on_core[paid].mean()), float((seconds - on_core)[paid].mean())))
    return place, costs


def _cpu_and_blocked(evidence: Evidence) -> tuple[Floats, Floats]:
    """Each task's time on a core and blocked, besides I/O, shuffling and spilling."""
    inside, own = evidence.inside, np.sum(list(_own_work(evidence).values()), axis=0)
    on_core = evidence.trace["tasks"]["cpu"].fillna(0).to_numpy() - inside[Cause.SERIALIZATION]
    cpu = np.clip(on_core - _setup_on_core(evidence), 0, own)
    return cpu, own - cpu + sum(inside[cause] for cause in _WAITS)


def _may_queue(evidence: Evidence) -> dict[str, Floats]:
    """The waits whose growth shows a shared limit. One with a removable cause of its own does not."""
    own, (cpu, blocked) = _own_work(evidence), _cpu_and_blocked(evidence)
    total = np.sum(list(own.values()), axis=0)
    named = sum((seconds for cause, seconds in own.items() if cause.removable), 0 * total)
    unnamed = blocked - (total - cpu) * ratio(named, total)
    return {"storage": evidence.inside[Cause.STORAGE], "blocked": unnamed}


def _per_task_cost(trace: Trace, account: Account) -> Floats:
    """The gap before a task, and its cost to its worker's event loop and to the scheduler."""
    loops = float(trace.load_totals["loop_cpu"])
    totals = (account.causes[Cause.DISPATCH], loops, trace.info.scheduler_cpu or 0)
    return np.array(totals) / max(len(trace["tasks"]), 1)


def _as_in_baseline(trace: Trace, now: Floats, base: Trace, before: Floats) -> Floats:
    """For each task, the wait that it had in the baseline."""
    tasks = trace["tasks"]
    usual = base["tasks"].assign(seconds=before).groupby("group", observed=True)["seconds"]
    mine = tasks.assign(seconds=now).groupby("group", observed=True)["seconds"]
    by_key = dict(zip(base["tasks"]["key"], before, strict=True))
    listed, counts = {name: rows.to_numpy() for name, rows in usual}, mine.size()

    def by_place(group: str, place: int, seconds: float) -> float:
        """Where keys change from run to run, the k-th task of a group stands for the k-th."""
        if (waits := listed.get(group)) is None:
            return seconds
        return waits[place % len(waits)] * len(waits) / counts[group]

    rows = zip(tasks["key"], tasks["group"], mine.cumcount(), now, strict=True)
    return np.array([by_key.get(key) or by_place(*others) for key, *others in rows])


def _shuffle(evidence: Evidence, base: Evidence) -> tuple[Floats, Floats]:
    """Each task's seconds of the link, and the waits that one worker, with no network, has too."""
    trace, start, stop = evidence.trace, evidence.start, evidence.stop
    waits = evidence.inside[Cause.SHUFFLE]
    local = base.inside[Cause.SHUFFLE].sum() if len(base.trace.info.workers) == 1 else 0.0
    local_share = min(local / waits.sum(), 1.0) if waits.sum() else 1.0
    grid = Grid(trace.seconds, start, stop)
    density = ratio(waits * (1 - local_share), stop - start)
    at_once = np.maximum(grid.level(start, stop, density), 1)
    link = density * grid.integral(1 / at_once, start, stop)
    if (sends := slow_sends(trace))[0].size:  # The barrier, when it could not even start.
        held = overlap(evidence.graph.ready, start, *sends) * (evidence.graph.width == 1)
        link += held * (held >= thresholds.LONG_SECONDS)
    return link, waits * local_share


def _release(evidence: Evidence) -> Floats:
    trace, phases = evidence.trace, evidence.client
    submitted = trace["tasks"].assign(at=np.fmin(trace["tasks"]["submitted"], evidence.start))["at"]
    began = submitted.groupby(evidence.graph.epoch).transform("min")
    pairs = zip(spans(phases[phases["working"]]), spans(trace["graphs"]), strict=True)
    return overlap(began.to_numpy(), submitted.to_numpy(), *map(np.concatenate, pairs))


def _spill(evidence: Evidence, account: Account, touched: Floats) -> Floats:
    """Stalls between tasks are shared among the tasks by the bytes that each touched."""
    stalls = evidence.trace["stalls"]
    stalls = stalls[stalls["kind"].isin([*SPILLS, "paused"])]
    stalled = sum(union_seconds(*spans(rows)) for _, rows in stalls.groupby("worker"))
    stalled = min(stalled, account.classes[Kind.MEMORY])
    return evidence.inside[Cause.SPILL] + stalled * touched / touched.sum()


def build_model(
    trace: Trace | Evidence, account: Account, base: Trace | Evidence, base_account: Account
) -> ReplayModel:
    """The graph is `trace`'s; `base` tells how long its waits take with nothing in the way."""
    evidence, baseline = Evidence.of(trace), Evidence.of(base)
    trace, base, inside = evidence.trace, baseline.trace, evidence.inside
    tasks, workers = trace["tasks"], len(trace.info.workers)
    cpu, blocked = _cpu_and_blocked(evidence)
    measured, usual = _may_queue(evidence), _may_queue(baseline)
    waits, queued = dict(measured), {}
    for name, now in measured.items():
        noise = thresholds.LEAST_QUEUED[name] * trace.seconds * trace.slots
        if now.sum() > thresholds.QUEUEING * usual[name].sum() + noise:
            waits[name] = _as_in_baseline(trace, now, base, usual[name])
            queued[name] = float(now.sum())
    named = blocked - measured["blocked"]
    waits["blocked"] = waits["blocked"] + named
    if "blocked" in queued:
        queued["blocked"] += float(named.sum())

    reads = waits["storage"] + inside[Cause.DECODE]
    unqueued = stages_of(trace, evidence.graph, cpu + waits["blocked"] + reads, reads)
    narrow = dict(unqueued.shape)
    narrow[Cause.STRAGGLER] = narrow[Cause.STRAGGLER] & (unqueued.slowness > thresholds.STRAGGLER)
    inputs: list[list[int]] = [[] for _ in range(len(tasks))]
    for source, target in trace["edges"].itertuples(index=False):
        inputs[target].append(source)
    by_group = tasks.groupby("group", observed=True)["worker"]
    everywhere = tasks["pinned"] & (by_group.transform("nunique") == workers)
    nbytes = tasks["nbytes"].fillna(0).to_numpy()
    touched = nbytes + np.array([nbytes[each].sum() for each in inputs]) + 1
    shuffle, local_shuffle = _shuffle(evidence, baseline)
    costs = np.minimum(_per_task_cost(trace, account), _per_task_cost(base, base_account))
    setup_of, setups = _setups(evidence)
    return ReplayModel(
        workers=workers,
        threads=trace.info.workers[0].threads,
        inputs=inputs,
        epoch=evidence.graph.epoch,
        release=_release(evidence),
        home=np.where(tasks["pinned"], tasks["worker"], -1),
        rank=np.where(everywhere, by_group.cumcount(), -1),
        nbytes=nbytes,
        splittable={cause: np.flatnonzero(mask) for cause, mask in narrow.items()},
        cpu=cpu,
        decode=inside[Cause.DECODE],
        packing=inside[Cause.SERIALIZATION],
        storage=waits["storage"],
        blocked=waits["blocked"] + local_shuffle,
        shuffle=shuffle,
        spill=_spill(evidence, account, touched),
        weight=np.ones(len(tasks)),
        useful=np.minimum(ratio(_useful(evidence), cpu + blocked), 1),
        setup_of=setup_of,
        setups=setups,
        shares={cause: ratio(s, cpu + blocked) for cause, s in _own_work(evidence).items()},
        client=account.client,
        queued=queued,
        capacity={},
        link=fit_link(trace),
        cores=trace.info.cores or math.inf,
        gap=float(costs[0]),
        worker_cpu=float(costs[1]),
        scheduler_cpu=float(costs[2]),
    )


def on_own_gpus(model: ReplayModel, evidence: Evidence, base: Evidence) -> ReplayModel:
    """For workers that shared a GPU: each task's own work as it was in `base`, which had it alone."""
    cpu, blocked = (
        _as_in_baseline(evidence.trace, now, base.trace, before)
        for now, before in zip((model.cpu, model.blocked), _cpu_and_blocked(base), strict=True)
    )

    def share(seconds: Floats) -> Floats:
        before = _as_in_baseline(evidence.trace, 0 * cpu, base.trace, seconds)
        return np.minimum(ratio(before, cpu + blocked), 1)

    return replace(
        model,
        cpu=cpu,
        blocked=blocked,
        useful=share(_useful(base)),
        shares={cause: share(seconds) for cause, seconds in _own_work(base).items()},
        capacity={name: tasks for name, tasks in model.capacity.items() if name != "blocked"},
    )


def fit_capacities(model: ReplayModel) -> ReplayModel:
    """Where waits grew, find how many tasks at once must be served to make them grow so."""
    for name, measured in model.queued.items():
        low, high = 0.25, float(model.workers * model.threads)
        for _ in range(8):
            middle = math.sqrt(low * high)
            trial = replace(model, capacity=model.capacity | {name: middle})
            if replay(trial, model.workers).waited[name] > measured:
                low = middle
            else:
                high = middle
        model = replace(model, capacity=model.capacity | {name: math.sqrt(low * high)})
    return model
