"""Splits the time inside each task by cause, from thread counters and stack samples."""

import numpy as np
import pandas as pd

from gpuscale.analysis.device import copies_waited_for, unsampled_cudf_spill
from gpuscale.analysis.frames import MARKS, TASK_ACTIVITIES, reads_unaided, task_activity
from gpuscale.analysis.intervals import Floats, Ints, growth, ratio, spans
from gpuscale.model.trace import Trace

_INDEX = {activity: column for column, activity in enumerate(TASK_ACTIVITIES)}
_IO = _INDEX["io"]


def marked(trace: Trace, task: Ints, time: Floats) -> Ints:
    """For each sample, the activity of the user's region around it, or -1."""
    found = np.full(len(task), -1)
    stride = 2 * trace.seconds + 2  # Lays the tasks end to end, so one search serves them all.
    place = task * stride + time
    for label, marks in trace["marks"].groupby("label", observed=True):
        if label in MARKS:
            start, stop = (np.sort(marks["task"].to_numpy() * stride + t) for t in spans(marks))
            inside = np.searchsorted(start, place) > np.searchsorted(stop, place)
            found[inside] = _INDEX[MARKS[str(label)]]
    return found


def _core_wait(trace: Trace, body: Floats, cpu: Floats) -> Floats:
    measured = trace["tasks"]["core_wait"].to_numpy()
    cores = trace.info.cores
    guess = np.zeros(len(body))
    if cores and trace.slots > cores and cpu.sum() > 0.7 * cores * trace.seconds:
        # No run-queue counter here. The cores were full, so time off a core was spent waiting.
        guess = np.minimum(body - cpu, cpu * (trace.slots / cores - 1))
    return np.clip(np.where(np.isnan(measured), guess, measured), 0, body)


def _sampled_shares(trace: Trace, body: Floats, cpu: Floats, wait: Floats) -> tuple[Ints, Floats]:
    """The sampled tasks; their shares by activity, then those of I/O on a core and of unaided I/O.

    A sample stands for the time nearer to it than to its neighbours, less run-queue wait.
    """
    start = trace["tasks"]["start"].to_numpy()
    samples = trace["samples"]
    samples = samples[samples["task"] >= 0].sort_values(["task", "time"])
    age = samples["time"].to_numpy() - start[samples["task"].to_numpy()]
    within = (age >= 0) & (age <= body[samples["task"].to_numpy()])
    samples, age = samples[within], age[within]
    task = samples["task"].to_numpy()
    if not len(task):
        return task, np.zeros((0, len(_INDEX) + 2))
    known = np.array([_INDEX[task_activity(stack)] for stack in trace["stacks"]["frames"]])
    region = marked(trace, task, samples["time"].to_numpy())
    activity = np.where(region >= 0, region, known[samples["stack"].to_numpy()])
    sampled, row = np.unique(task, return_inverse=True)
    last = np.append(task[1:] != task[:-1], True)

    def by_activity(running: Floats, total: Floats, counted: Floats | float = 1.0) -> Floats:
        evenly = total[task] * ratio(age, body[task])
        running = np.clip(np.where(np.isnan(running), evenly, running), 0, total[task])
        right = np.where(last, total[task], (running + np.roll(running, -1)) / 2)
        cells = right - np.where(np.roll(last, 1), 0, np.roll(right, 1))
        sums = np.bincount(
            row * len(_INDEX) + activity, cells * counted, len(sampled) * len(_INDEX)
        )
        return sums.reshape(len(sampled), -1).astype(float)

    net = np.maximum(by_activity(age, body) - by_activity(samples["core_wait"].to_numpy(), wait), 0)
    net[:, 0] += 1e-12
    on_core = np.clip(by_activity(samples["cpu"].to_numpy(), cpu)[:, _IO], 0, net[:, _IO])
    unaided = np.array([float(reads_unaided(stack)) for stack in trace["stacks"]["frames"]])
    alone = ratio(
        by_activity(age, body, unaided[samples["stack"].to_numpy()]), by_activity(age, body)
    )
    alone = alone[:, _IO] * (net[:, _IO] - on_core)
    return sampled, np.column_stack([net, on_core, alone]) / net.sum(axis=1, keepdims=True)


def inside_tasks(trace: Trace) -> dict[str, Floats]:
    """Seconds of each task by cause. They sum to the task's duration."""
    tasks = trace["tasks"]
    start, stop = spans(tasks)
    duration = np.maximum(stop - start, 0)
    kernel = np.clip(tasks["sync"].fillna(0).to_numpy(), 0, duration)
    body = duration - kernel
    cpu = np.clip(tasks["cpu"].fillna(0).to_numpy(), 0, body)
    wait = _core_wait(trace, body, cpu)

    # A task too short to be sampled is taken to be like the sampled ones of its group.
    sampled, shares = _sampled_shares(trace, body, cpu, wait)
    group = tasks["group"].cat.codes.to_numpy()
    typical = pd.DataFrame(shares).groupby(group[sampled]).mean()
    typical = typical.reindex(range(len(tasks["group"].cat.categories))).fillna({0: 1}).fillna(0)
    seconds = {}
    for column, activity in enumerate([*TASK_ACTIVITIES, "decode", "unaided"]):
        share = typical[column].to_numpy()[group]
        share[sampled] = shares[:, column]
        seconds[activity] = share * (body - wait)
    seconds["storage"] = np.maximum(seconds.pop("io") - seconds["decode"], 0)

    # Arrow decodes, and a shuffle sends, on other threads while the task's own is blocked.
    # That is not storage or network when those threads are computing or waiting for a core.
    worker = tasks["worker"].to_numpy()
    threads = np.array([each.threads for each in trace.info.workers])[worker]
    helper_cpu, helper_wait, loop_wait = (
        growth(trace["load"], column, worker, start, stop) / threads
        for column in ("helper_cpu", "helper_wait", "loop_wait")
    )
    starved = helper_wait + loop_wait
    aided = np.maximum(seconds["storage"] - seconds.pop("unaided"), 0)
    explained = np.minimum(aided, helper_cpu + starved)
    in_storage = explained * ratio(starved, helper_cpu + starved)
    in_shuffle = np.clip(starved - in_storage, 0, seconds["shuffle"])
    seconds["storage"] -= explained
    seconds["decode"] += explained - in_storage
    seconds["shuffle"] -= in_shuffle

    behind = copies_waited_for(trace, kernel)
    unsampled = unsampled_cudf_spill(trace, seconds["spill"], seconds["compute"])
    seconds["transfer"] += behind["transfer"]
    seconds["spill"] += behind["spill"] + unsampled
    seconds["compute"] -= unsampled
    kernel = kernel - sum(behind.values())
    return seconds | {"kernel": kernel, "core_wait": wait + in_storage + in_shuffle}
