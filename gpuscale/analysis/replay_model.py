"""What the replay knows of a job: its graph, what each task needs, and the limits seen."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gpuscale.analysis.account import Account
from gpuscale.analysis.client import client_phases
from gpuscale.analysis.inside import inside_tasks
from gpuscale.analysis.intervals import (
    Floats,
    Grid,
    Ints,
    overlap,
    ratio,
    spans,
    union_seconds,
)
from gpuscale.analysis.links import Link, fit_link
from gpuscale.analysis.slots import LONG_SECONDS, slow_sends
from gpuscale.analysis.stages import SHAPE_CAUSES, STRAGGLER, stages
from gpuscale.model.trace import SPILLS, Trace

QUEUEING = 1.05
"""Waits must grow by this factor over the baseline's to count as queueing for something."""
LEAST_QUEUED = {"storage": 0.01, "blocked": 0.05}
"""And by this share of the slot-seconds. Any task is blocked a little, waiting for the GIL."""


@dataclass(frozen=True, eq=False)
class Model:
    """Arrays are per task, in the order in which the tasks started. Times are unqueued seconds."""

    workers: int
    threads: int
    inputs: list[list[int]]
    epoch: Ints
    release: Floats
    """Seconds of client work between the start of its epoch and the task's submission."""
    home: Ints
    """The worker of a pinned task, else -1."""
    rank: Ints
    """For pinned tasks whose group covered all workers, the place in that group, else -1."""
    nbytes: Floats
    splittable: dict[str, Ints]
    cpu: Floats
    decode: Floats
    packing: Floats
    storage: Floats
    blocked: Floats
    """Neither on a core nor in storage: kernels, sleeps, locks."""
    shuffle: Floats
    """Seconds of the link that a P2P shuffle needed."""
    spill: Floats
    weight: Floats
    """How much of Dask's cost for one task it bears."""
    client: dict[str, float]
    queued: dict[str, float]
    """For `storage` and `blocked`, the seconds measured, where they grew over the baseline's."""
    capacity: dict[str, float]
    """For the same two, how many tasks are served at full speed at once."""
    link: Link
    cores: float
    gap: float
    """Seconds between two tasks in a slot."""
    worker_cpu: float
    scheduler_cpu: float


def _blocked(trace: Trace, inside: dict[str, Floats]) -> tuple[Floats, Floats]:
    """Each task's time on a core and blocked, besides I/O, shuffling and spilling."""
    own = inside["compute"] + inside["host_device"]
    on_core = trace["tasks"]["cpu"].fillna(0).to_numpy() - inside["serialization"]
    cpu = np.clip(on_core, 0, own)
    return cpu, own - cpu + inside["kernel"] + inside["transfer"]


def _per_task_cost(trace: Trace, account: Account) -> tuple[float, float, float]:
    count = max(len(trace["tasks"]), 1)
    loops = float(trace.load_totals["loop_cpu"])
    return (
        account.causes["dispatch"] / count,
        loops / count,
        (trace.info.scheduler_cpu or 0) / count,
    )


def build_model(trace: Trace, account: Account, base: Trace, base_account: Account) -> Model:
    """The graph is `trace`'s; `base` tells how long its waits take with nothing in the way."""
    tasks = trace["tasks"]
    start, stop = spans(tasks)
    inside, base_inside = inside_tasks(trace), inside_tasks(base)
    cpu, blocked = _blocked(trace, inside)
    queued = {}

    def unqueued(name: str, now: Floats, before: Floats) -> Floats:
        if now.sum() <= QUEUEING * before.sum() + LEAST_QUEUED[name] * trace.seconds * trace.slots:
            return now
        queued[name] = float(now.sum())
        usual = base["tasks"].assign(seconds=before).groupby("group", observed=True)["seconds"]
        mine = tasks.assign(seconds=now).groupby("group", observed=True)["seconds"]
        by_key = dict(zip(base["tasks"]["key"], before, strict=True))
        # Where keys change from run to run, the k-th task of a group stands for the k-th.
        listed = {name: rows.to_numpy() for name, rows in usual}
        counts = mine.size()
        return np.array(
            [
                by_key.get(key)
                or (
                    listed[group][place % len(listed[group])] * len(listed[group]) / counts[group]
                    if group in listed
                    else seconds
                )
                for key, group, place, seconds in zip(
                    tasks["key"], tasks["group"], mine.cumcount(), now, strict=True
                )
            ]
        )

    storage = unqueued("storage", inside["storage"], base_inside["storage"])
    blocked = unqueued("blocked", blocked, _blocked(base, base_inside)[1])

    # Shuffle waits beyond those of one worker, which has no network, are time on the link.
    waits = inside["shuffle"]
    local = base_inside["shuffle"].sum() if len(base.info.workers) == 1 else 0.0
    local_share = min(local / waits.sum(), 1.0) if waits.sum() else 1.0
    grid = Grid(trace.seconds, start, stop)
    density = ratio(waits * (1 - local_share), stop - start)
    at_once = np.maximum(grid.level(start, stop, density), 1)
    shuffle = density * grid.integral(1 / at_once, start, stop)

    shape = stages(trace, cpu + blocked + storage + inside["decode"], storage + inside["decode"])
    if (sends := slow_sends(trace))[0].size:  # The barrier, when it could not even start.
        held = overlap(shape.ready, start, *sends) * (shape.width == 1)
        shuffle += held * (held >= LONG_SECONDS)
    inputs: list[list[int]] = [[] for _ in range(len(tasks))]
    for source, target in trace["edges"].itertuples(index=False):
        inputs[target].append(source)
    submitted = np.fmin(tasks["submitted"].to_numpy(), start)
    began = tasks.assign(at=submitted).groupby(shape.epoch)["at"].transform("min").to_numpy()
    phases = client_phases(trace)
    pairs = zip(spans(phases[phases["working"]]), spans(trace["graphs"]), strict=True)
    release = overlap(began, submitted, *(np.concatenate(pair) for pair in pairs))

    workers = len(trace.info.workers)
    by_group = tasks.groupby("group", observed=True)["worker"]
    spread = tasks["pinned"] & (by_group.transform("nunique") == workers)
    nbytes = tasks["nbytes"].fillna(0).to_numpy()
    stalls = trace["stalls"][trace["stalls"]["kind"].isin([*SPILLS, "paused"])]
    stalled = min(
        sum(union_seconds(*spans(rows)) for _, rows in stalls.groupby("worker")),
        account.classes["memory"],
    )
    touched = nbytes + np.array([nbytes[each].sum() for each in inputs]) + 1
    gap, worker_cpu, scheduler_cpu = np.minimum(
        _per_task_cost(trace, account), _per_task_cost(base, base_account)
    )
    narrow = {cause: shape.shape == index for index, cause in enumerate(SHAPE_CAUSES)}
    narrow["straggler"] &= shape.slowness > STRAGGLER
    return Model(
        workers=workers,
        threads=trace.info.workers[0].threads,
        inputs=inputs,
        epoch=shape.epoch,
        release=release,
        home=np.where(tasks["pinned"], tasks["worker"], -1),
        rank=np.where(spread, by_group.cumcount(), -1),
        nbytes=nbytes,
        splittable={cause: np.flatnonzero(mask) for cause, mask in narrow.items()},
        cpu=cpu,
        decode=inside["decode"],
        packing=inside["serialization"],
        storage=storage,
        blocked=blocked + waits * local_share,
        shuffle=shuffle,
        spill=inside["spill"] + stalled * touched / touched.sum(),
        weight=np.ones(len(tasks)),
        client=account.client,
        queued=queued,
        capacity={},
        link=fit_link(trace),
        cores=trace.info.cores or math.inf,
        gap=float(gap),
        worker_cpu=float(worker_cpu),
        scheduler_cpu=float(scheduler_cpu),
    )


_DEMANDS = ("cpu", "decode", "packing", "storage", "blocked", "shuffle", "spill", "weight")


def _split(model: Model, rows: Ints, slots: int) -> Model:
    """Spread each of these tasks evenly: its pieces run side by side, and it only joins them."""
    copies = np.ones(len(model.cpu), dtype=int)
    copies[rows] = slots + 1
    old = np.repeat(np.arange(len(copies)), copies)
    last = np.cumsum(copies) - 1
    share = np.where(copies[old] > 1, 1 / slots, 1.0)
    share[last[rows]] = 0
    nbytes = model.nbytes[old] * (copies[old] == 1)
    inputs: list[list[int]] = []
    for task, (first, end) in enumerate(pairwise([0, *(last + 1)])):
        needs = [int(last[each]) for each in model.inputs[task]]
        if end - first > 1:
            nbytes[needs] /= slots
            inputs += [needs] * slots + [list(range(first, end - 1))]
        else:
            inputs.append(needs)
    return replace(
        model,
        inputs=inputs,
        nbytes=nbytes,
        epoch=model.epoch[old],
        release=model.release[old],
        home=np.where(copies[old] > 1, -1, model.home[old]),
        rank=np.where(copies[old] > 1, -1, model.rank[old]),
        **{name: getattr(model, name)[old] * share for name in _DEMANDS},
    )


def without(model: Model, causes: frozenset[str], slots: int) -> Model:
    """The same job with these causes taken away, baseline share and all."""
    zeroed = {"storage": "storage", "decode": "decode", "serialization": "packing"}
    zeroed |= {"shuffle": "shuffle", "spill": "spill", "paused": "spill"}
    changes: dict = {zeroed[cause]: np.zeros(len(model.cpu)) for cause in causes & set(zeroed)}
    changes["client"] = {c: seconds for c, seconds in model.client.items() if c not in causes}
    if "transfer" in causes:
        changes["link"] = Link(model.link.latency)
    if "dispatch" in causes:
        changes |= {"gap": 0.0, "worker_cpu": 0.0, "scheduler_cpu": 0.0}
    if "graph" in causes:
        changes["release"] = np.zeros(len(model.cpu))
    if "imbalance" in causes:
        changes["home"] = changes["rank"] = np.full(len(model.cpu), -1)
    if "core_wait" in causes:
        changes["cores"] = math.inf
    if "slowdown" in causes:
        changes["capacity"] = {k: v for k, v in model.capacity.items() if k != "blocked"}
    model = replace(model, **changes)
    rows = [model.splittable[cause] for cause in SHAPE_CAUSES if cause in causes]
    return _split(model, np.concatenate(rows), slots) if rows else model
