"""The changes that several detectors give the replay."""

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.stages import Mask
from gpuscale.analysis.replay import Change
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats, spans
from gpuscale.remedies.problem import Problem


def off_the_client(p: Problem, samples: pd.DataFrame, share: float = 1.0) -> Change:
    """This share of these samples' work goes."""
    working = p.sampled.client["seconds"].sum()
    return Change(
        client=share * float(samples["alone"].sum()),
        submitting=share * float(samples["seconds"].sum() / working) if working else 0.0,
    )


def into_tasks(p: Problem, samples: pd.DataFrame) -> Change:
    """These samples' work is spread over the slots, as far as there are cores."""
    seconds = float(samples["alone"].sum())
    on_cpu = min(float(samples["on_cpu"].sum()), seconds)
    return off_the_client(p, samples) | Change(added=max(seconds / p.slots, on_cpu / p.parallel))


def without_computations(p: Problem, tasks: Mask, samples: pd.DataFrame | None = None) -> Change:
    """These tasks are not sent, and these samples' work is not done."""
    share = len(np.unique(p.graph.epoch[tasks])) / p.computations
    work = 0.0 if samples is None else float(samples["alone"].sum())
    client = work + share * p.client_seconds(Cause.GATHER, Cause.DISPATCH)
    return Change(work=tasks * 1.0, overhead=tasks * 1.0, client=client)


def in_one_computation(p: Problem, tasks: Mask) -> Change:
    """The client still builds the graph of all these tasks, but waits only once."""
    share = len(np.unique(p.graph.epoch[tasks])[1:]) / p.computations
    scattering = p.client_in("scattering")["alone"].sum()
    waits = max(p.client_seconds(Cause.GATHER, Cause.DISPATCH) - scattering, 0)
    graph = p.client_doing(Cause.GRAPH)
    building = float(graph["alone"][~p.under("submitting", graph)].sum())
    sending = max(p.client_seconds(Cause.GRAPH) - building, 0)
    return Change(together=tasks, client=share * (waits + thresholds.HALVED * sending))


def without_shuffle(p: Problem, tasks: Mask, share: float = thresholds.NEARLY_ALL) -> Change:
    """These tasks go. So does the work that the workers' event loops do beyond the usual."""
    if not tasks.any():
        return Change()
    loops = float(p.trace.load_totals.get("loop_cpu", 0))
    usual = min(thresholds.FIXED_COST * len(tasks) / max(loops, thresholds.ROUNDING), 1)
    moved = tasks | p.ops.inputs_of(tasks)
    return Change(work=tasks * share, overhead=np.where(moved, thresholds.NEARLY_ALL, 1 - usual))


def fixed_share(p: Problem) -> Floats:
    """Of each task's time, the share that a library's call would take on no data at all."""
    return np.minimum(thresholds.FIXED_COST / np.maximum(p.duration, 1e-9), 1)


def batched(p: Problem) -> Floats:
    """Of each task, the share of Dask's cost that goes once its stage has few enough of them."""
    own = p.duration - p.evidence.inside[Cause.CORE_WAIT] - p.evidence.inside[Cause.SETUP]
    seconds = np.bincount(p.graph.stage, own)[p.graph.stage]
    wanted = np.maximum(seconds / thresholds.GOOD_TASK, p.enough_tasks / 2)
    short = seconds / p.graph.width < thresholds.SHORT_TASK
    return np.maximum(1 - wanted / p.graph.width, 0) * short


def batching(p: Problem) -> Change:
    """Fewer, longer tasks. Each call of a library has a fixed cost too, which then goes."""
    if p.trace.info.stream_only:  # Its long pauses, with nothing on any worker, would stay.
        start, stop = spans(p.trace["tasks"].sort_values("start"))
        gaps = start[1:] - np.maximum.accumulate(stop)[:-1]
        paused = float(gaps[gaps >= thresholds.LONG_SECONDS].sum())
        return Change(frozenset({Cause.DISPATCH}), added=paused)
    share, on_cpu = batched(p), p.trace["tasks"]["cpu"].fillna(0).to_numpy()
    fixed = np.minimum(on_cpu, thresholds.FIXED_COST) / np.maximum(p.duration, 1e-9)
    client, mean = p.client_seconds(Cause.GRAPH, Cause.DISPATCH), float(share.mean())
    return Change(work=share * fixed, overhead=share, client=client * mean, submitting=mean)
