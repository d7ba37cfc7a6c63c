"""Splits the time inside each task by cause, from thread counters, stack samples and device records."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuscale.analysis import thresholds
from gpuscale.analysis.evidence.cards import Cards
from gpuscale.analysis.evidence.collectives import collectives
from gpuscale.analysis.evidence.device import copies_waited_for, unsampled_cudf_spill
from gpuscale.analysis.evidence.frames import MARKS, TASK_ACTIVITIES, reads_unaided, task_activity
from gpuscale.analysis.evidence.helpers import COUNTERS, load_for_reading
from gpuscale.analysis.evidence.launches import recorded_tasks
from gpuscale.analysis.evidence.setup import setups
from gpuscale.analysis.evidence.starved import Seconds, follow_nvml, follow_the_device
from gpuscale.core.causes import ON_DEVICE, ON_HOST, Cause, Kind
from gpuscale.core.intervals import Floats, Ints, growth, ratio, spans
from gpuscale.core.trace import Trace

_INDEX = {activity: column for column, activity in enumerate(TASK_ACTIVITIES)}
_IO = _INDEX[Kind.IO]
_ON_CORE, _UNAIDED = len(_INDEX), len(_INDEX) + 1
"""Two further columns, which are parts of I/O."""


def marked(trace: Trace, task: Ints, time: Floats) -> Ints:
    """For each sample, the index in TASK_ACTIVITIES of the user's region around it, or -1."""
    found = np.full(len(task), -1)
    stride = 2 * trace.seconds + 2  # Lays the tasks end to end, so one search serves them all.
    place = task * stride + time
    for label, marks in trace["marks"].groupby("label", observed=True):
        if label in MARKS:
            start, stop = (np.sort(marks["task"].to_numpy() * stride + t) for t in spans(marks))
            inside = np.searchsorted(start, place) > np.searchsorted(stop, place)
            found[inside] = _INDEX[MARKS[str(label)]]
    return found


@dataclass(frozen=True, eq=False)
class _Samples:
    """Those taken inside tasks, by task and then by time."""

    task: Ints
    time: Floats
    age: Floats
    cpu: Floats
    core_wait: Floats
    activity: Ints
    unaided: np.ndarray
    weight: Floats | float
    """Of the time that a sample stands for, the share in which no GPU of its worker was at work."""


def _samples(trace: Trace, body: Floats, cards: Cards | None) -> _Samples:
    """The outermost known frame decides what a sample was doing, and a marked region beats it."""
    rows = trace["samples"]
    rows = rows[rows["task"] >= 0].sort_values(["task", "time"])
    age = rows["time"].to_numpy() - trace["tasks"]["start"].to_numpy()[rows["task"].to_numpy()]
    within = (age >= 0) & (age <= body[rows["task"].to_numpy()])
    task, time, stack, cpu, wait = (
        rows[name].to_numpy()[within] for name in ("task", "time", "stack", "cpu", "core_wait")
    )
    stacks = trace["stacks"]["frames"]
    known = np.array([_INDEX[task_activity(each)] for each in stacks], dtype=int)
    unaided = np.array([reads_unaided(each) for each in stacks], dtype=bool)
    region = marked(trace, task, time)
    activity = np.where(region >= 0, region, known[stack])
    weight = cards.idle_around(task, time) if cards else 1.0
    return _Samples(task, time, age[within], cpu, wait, activity, unaided[stack], weight)


def run_queue_wait(trace: Trace, body: Floats, cpu: Floats) -> Floats:
    """The seconds for which each task's thread wanted a core."""
    measured = trace["tasks"]["core_wait"].to_numpy()
    cores = trace.info.cores
    guess = np.zeros(len(body))
    crowded = cores and trace.slots > cores
    if cores and crowded and cpu.sum() > thresholds.FULL_CORES_ESTIMATED * cores * trace.seconds:
        # No run-queue counter here. The cores were full, so off-CPU time was spent waiting.
        guess = np.minimum(body - cpu, cpu * (trace.slots / cores - 1))
    return np.clip(np.where(np.isnan(measured), guess, measured), 0, body)


def _sampled_shares(
    samples: _Samples, body: Floats, cpu: Floats, wait: Floats
) -> tuple[Ints, Floats]:
    """The sampled tasks; their shares by activity, then those of I/O on a core and of unaided I/O.

    A sample stands for the time nearer to it than to its neighbours, less run-queue wait.
    """
    task, age = samples.task, samples.age
    if not len(task):
        return task, np.zeros((0, _UNAIDED + 1))
    sampled, row = np.unique(task, return_inverse=True)
    last = np.append(task[1:] != task[:-1], True)

    def by_activity(running: Floats, total: Floats, counted: np.ndarray | float = 1.0) -> Floats:
        evenly = total[task] * ratio(age, body[task])
        running = np.clip(np.where(np.isnan(running), evenly, running), 0, total[task])
        right = np.where(last, total[task], (running + np.roll(running, -1)) / 2)
        cells = right - np.where(np.roll(last, 1), 0, np.roll(right, 1))
        place = row * len(_INDEX) + samples.activity
        sums = np.bincount(place, cells * counted * samples.weight, len(sampled) * len(_INDEX))
        return sums.reshape(len(sampled), -1).astype(float)

    elapsed = by_activity(age, body)
    net = np.maximum(elapsed - by_activity(samples.core_wait, wait), 0)
    net[:, _INDEX[Cause.COMPUTE]] += 1e-12
    on_core = np.clip(by_activity(samples.cpu, cpu)[:, _IO], 0, net[:, _IO])
    unaided = ratio(by_activity(age, body, samples.unaided)[:, _IO], elapsed[:, _IO])
    columns = np.column_stack([net, on_core, unaided * (net[:, _IO] - on_core)])
    return sampled, columns / net.sum(axis=1, keepdims=True)


def follow_samples(
    trace: Trace, samples: _Samples, body: Floats, cpu: Floats, wait: Floats
) -> tuple[Seconds, Floats]:
    """Seconds by cause, and those of `storage` in which other threads may have been decoding.

    A task too short to be sampled is taken to be like the sampled ones of its group. I/O on a
    core is `decode`, and off it `storage`.
    """
    sampled, shares = _sampled_shares(samples, body, cpu, wait)
    groups = trace["tasks"]["group"].cat
    group = groups.codes.to_numpy()
    typical = pd.DataFrame(shares).groupby(group[sampled]).mean()
    typical = typical.reindex(range(len(groups.categories)))
    typical = typical.fillna({_INDEX[Cause.COMPUTE]: 1}).fillna(0)
    net = body - wait

    def seconds_in(column: int) -> Floats:
        share = typical[column].to_numpy()[group]
        share[sampled] = shares[:, column]
        return share * net

    seconds = {each: seconds_in(i) for each, i in _INDEX.items() if isinstance(each, Cause)}
    seconds[Cause.DECODE] = seconds_in(_ON_CORE)
    seconds[Cause.STORAGE] = np.maximum(seconds_in(_IO) - seconds[Cause.DECODE], 0)
    return seconds, np.maximum(seconds[Cause.STORAGE] - seconds_in(_UNAIDED), 0)


def credit_helper_threads(trace: Trace, samples: _Samples, seconds: Seconds, aided: Floats) -> None:
    """Arrow decodes, and a shuffle sends, on other threads while the task's own is blocked.

    That is not storage or network while those threads compute or wait for a core.
    """
    if not (aided.any() or seconds[Cause.SHUFFLE].any()):
        return
    worker, (start, stop) = trace["tasks"]["worker"].to_numpy(), spans(trace["tasks"])
    threads = np.array([each.threads for each in trace.info.workers])[worker]

    def grown(load: pd.DataFrame, column: str) -> Floats:
        return growth(load, column, worker, start, stop) / threads

    reading = (samples.activity == _IO) & ~samples.unaided
    for_reading = load_for_reading(trace, samples.task, samples.time, reading)
    decoding, starved = (grown(for_reading, column) for column in COUNTERS)
    loop_wait = grown(trace["load"], "loop_wait")
    starved += loop_wait
    explained = np.minimum(aided, decoding + starved)
    in_storage = explained * ratio(starved, decoding + starved)
    all_starved = grown(trace["load"], "helper_wait") + loop_wait
    in_shuffle = np.clip(all_starved - in_storage, 0, seconds[Cause.SHUFFLE])
    seconds[Cause.STORAGE] -= explained
    seconds[Cause.DECODE] += explained - in_storage
    seconds[Cause.SHUFFLE] -= in_shuffle
    seconds[Cause.CORE_WAIT] += in_storage + in_shuffle


def take_copies_from_kernels(trace: Trace, seconds: Seconds) -> None:
    """While another thread copies, a task's closing wait for the device is not for its kernels."""
    waits = seconds[Cause.KERNEL] * ~recorded_tasks(trace)
    for cause, behind in copies_waited_for(trace, waits).items():
        seconds[cause] += behind
        seconds[Cause.KERNEL] -= behind


def count_cudf_spills(trace: Trace, seconds: Seconds) -> None:
    """What cuDF's counters show beyond the sampled spilling was taken for computing."""
    unsampled = unsampled_cudf_spill(trace, seconds[Cause.SPILL], seconds[Cause.COMPUTE])
    seconds[Cause.SPILL] += unsampled
    seconds[Cause.COMPUTE] -= unsampled


def name_setup(trace: Trace, seconds: Seconds) -> None:
    """Set-up is taken from all that the task did itself, its reading included."""
    seconds[Cause.SETUP] = np.zeros(len(trace["tasks"]))
    for setup in setups(trace):
        for cause in (Cause.COMPUTE, Cause.HOST_DEVICE, Cause.STORAGE, Cause.DECODE):
            moved = seconds[cause][setup.tasks] * setup.share
            seconds[cause][setup.tasks] -= moved
            seconds[Cause.SETUP][setup.tasks] += moved


def name_collective_waits(trace: Trace, seconds: Seconds, cpu: Floats) -> None:
    """While off-CPU, a collective's task waits: for a peer that has more work, or else for the link."""
    seconds |= {cause: np.zeros(len(cpu)) for cause in (Cause.IMBALANCE, Cause.COLLECTIVE)}
    for tasks in (each for each in collectives(trace) if len(each) > 1):
        waited = np.maximum(seconds[Cause.COMPUTE][tasks] - cpu[tasks], 0)
        for_a_peer = waited - waited.min()
        seconds[Cause.COMPUTE][tasks] -= waited
        seconds[Cause.IMBALANCE][tasks] = for_a_peer
        seconds[Cause.COLLECTIVE][tasks] = waited - for_a_peer


def inside_tasks(trace: Trace, cards: Cards | None = None) -> Seconds:
    """Seconds of each task by cause. They sum to the task's duration."""
    tasks = trace["tasks"]
    start, stop = spans(tasks)
    duration = np.maximum(stop - start, 0)
    kernel = np.clip(tasks["sync"].fillna(0).to_numpy(), 0, duration)
    body = duration - kernel
    cpu = np.clip(tasks["cpu"].fillna(0).to_numpy(), 0, body)
    wait = run_queue_wait(trace, body, cpu)
    samples = _samples(trace, body, cards)
    seconds, aided = follow_samples(trace, samples, body, cpu, wait)
    seconds |= {Cause.KERNEL: kernel, Cause.CORE_WAIT: wait}
    credit_helper_threads(trace, samples, seconds, aided)
    count_cudf_spills(trace, seconds)
    take_copies_from_kernels(trace, seconds)
    name_collective_waits(trace, seconds, cpu)
    name_setup(trace, seconds)
    if cards:
        follow_the_device(trace, cards, seconds)
    follow_nvml(trace, seconds)
    # Most causes are absent from most jobs, and need no memory for a million zeros.
    absent = np.broadcast_to(0.0, len(duration))
    seconds = dict.fromkeys((*ON_DEVICE, *ON_HOST, Cause.ALLOCATION), absent) | seconds
    return {cause: values if values.any() else absent for cause, values in seconds.items()}
