"""The account: every slot-second of a trial goes to exactly one cause. docs/method.md has the rules."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuscale.analysis.books import Books
from gpuscale.analysis.client import client_phases
from gpuscale.analysis.inside import inside_tasks
from gpuscale.analysis.intervals import Floats, Grid, ratio, spans
from gpuscale.analysis.slots import SlotReader
from gpuscale.analysis.stages import SHAPE_CAUSES, STRAGGLER, Stages, stages
from gpuscale.model.causes import by_class
from gpuscale.model.trace import Trace

NETWORK_WAITS = ("shuffle", "transfer")
PASSED_ON = (*NETWORK_WAITS, "serialization", "storage", "spill", "core_wait")
LONG_SHARE = 0.25
"""Of the run: the least that a straggler in a bare task stream takes."""


@dataclass(frozen=True, eq=False)
class Account:
    seconds: float
    slots: int
    causes: dict[str, float]
    """Slot-seconds by cause. They sum to seconds * slots."""
    groups: pd.DataFrame
    """Slot-seconds by task group (rows) and cause, where a group can be named."""
    inside: pd.DataFrame
    """Seconds inside tasks by task group and cause, and the number of `tasks`."""
    client: dict[str, float]
    """Seconds by cause in which the cluster had nothing to do but wait for the client."""
    busy: Floats
    """By worker: seconds a slot spent in tasks, communication aside."""
    on_core: float
    """CPU seconds of the tasks' own threads."""
    timeline: Floats | None
    """Share of slots by worker, time bin and class."""
    occupied: Floats | None
    """Share of slots that ran a task, by worker and time bin."""

    @property
    def classes(self) -> dict[str, float]:
        return by_class(self.causes)


def _excess(now: pd.DataFrame, baseline: Account | None, work: float) -> pd.DataFrame:
    """By group and cause, the share of the time inside tasks that is passed on."""
    now = now[list(PASSED_ON)]
    if baseline is None:
        return now * 0 + [cause in NETWORK_WAITS for cause in PASSED_ON]
    before = baseline.inside[list(PASSED_ON)].reindex(now.index) * work
    # Reading by tasks that the baseline did not have is not known to be any slower.
    before = before.fillna({"storage": now["storage"]}).fillna(0)
    # One worker's P2P shuffle also sends, to itself; waiting for that is no fault of the graph.
    before[list(NETWORK_WAITS)] = 0.0
    return (1 - before / now).fillna(0).clip(0, 1)


class _Accountant:
    """Books one trace in three passes: each worker's own slots, then the spare ones, twice."""

    def __init__(self, trace: Trace, bins: int) -> None:
        self.trace, tasks = trace, trace["tasks"]
        self.start, self.stop = spans(tasks)
        self.duration = np.maximum(self.stop - self.start, 0)
        self.inside = inside = inside_tasks(trace)
        own = self.duration - inside["core_wait"] - inside["shuffle"]
        self.shape: Stages = stages(trace, own, inside["storage"] + inside["decode"])
        self.phases = client_phases(trace)
        edges = np.linspace(0, trace.seconds, bins + 1) if bins else np.zeros(0)
        events = [trace[name] for name in ("tasks", "fetches", "transfers", "stalls", "graphs")]
        cuts = (times for each in (*events, self.phases) for times in spans(each))
        self.grid = Grid(trace.seconds, edges, self.shape.ready, *cuts)
        self.books = Books(trace, self.grid, edges)
        self.running, self.spare, self.surplus = (np.zeros(len(self.grid.widths)) for _ in range(3))
        self.blocked: dict[str, Floats] = {}
        self.kept, self.fetch_blame = np.zeros(len(tasks)), np.zeros(len(tasks))

    def book_workers(self) -> None:
        """Each worker's slots are running, blocked with work coming, or spare."""
        trace, grid, books, fetches = self.trace, self.grid, self.books, self.trace["fetches"]
        reader = SlotReader(trace, grid, self.shape.ready, self.shape.slowness)
        for worker, info in enumerate(trace.info.workers):
            slots = reader.read(worker)
            here = trace["tasks"]["worker"].to_numpy() == worker
            start, stop, duration = self.start[here], self.stop[here], self.duration[here]
            weight = np.ones(len(grid.widths)) if slots.crowding is None else slots.crowding
            self.kept[here] = ratio(grid.integral(weight, start, stop), duration)
            for cause, level in slots.blocked.items():
                books.add_level(cause, level, worker)
                self.blocked[cause] = self.blocked.get(cause, 0) + level
            mine = fetches[(fetches["worker"] == worker) & (fetches["task"] >= 0)]
            np.add.at(self.fetch_blame, mine["task"], grid.integral(slots.fetch_rate, *spans(mine)))
            self.running += slots.running
            self.spare += slots.spare
            self.surplus += slots.surplus
            if books.drawing:
                books.spare[worker] = books.binned(slots.spare)
                capacity = np.diff(books.edges) * info.threads
                books.occupied[worker] = books.binned(slots.running) / capacity
                for cause, seconds in self.inside.items():
                    if seconds[here].any():
                        share = ratio(seconds[here], duration)
                        books.draw(cause, grid.level(start, stop, share), worker)
            del slots  # Large, for a million tasks.
        for cause, seconds in self.inside.items():
            books.add_tasks(cause, seconds * self.kept)

    def book_spare(self) -> tuple[Floats, dict[str, float]]:
        """Spare slots stand beside a queue elsewhere, or else wait for whatever is under way.

        Returns the spare slots for each thing under way, and the client's seconds alone.
        """
        grid, books, ready = self.grid, self.books, self.shape.ready
        awaited = self.trace.slots - self.spare
        imbalance = np.minimum(self.spare, self.surplus)
        books.add_level("imbalance", imbalance)
        self.spare -= imbalance
        client = _book_client(self.trace, books, self.phases, awaited, self.spare)
        each = ratio(self.spare, awaited)
        queueing = grid.level(ready, self.start)
        for cause, level in (*self.blocked.items(), ("imbalance", imbalance)):
            if cause != "imbalance":
                books.add_level(cause, passed := level * each)
                level = level + passed
            weights = self.fetch_blame
            if cause not in ("transfer", "core_wait"):
                weights = grid.integral(ratio(level, queueing), ready, self.start)
            books.blame(cause, grid.total(level), weights)
        return each, client

    def book_awaited_tasks(self, each: Floats, excess: pd.DataFrame) -> None:
        """Running tasks pass on what made them slow; the rest is the graph's shape."""
        grid, books = self.grid, self.books
        waited_for = grid.integral(each, self.start, self.stop)
        if (counted := waited_for.sum()) > 0:  # Equal unless tasks overlapped beyond their threads.
            waited_for *= grid.total(each * self.running) / counted
        shares, rest = {}, np.ones(len(waited_for))
        for cause in (cause for cause in PASSED_ON if excess[cause].any()):
            slower = excess[cause].to_numpy()[books.group]
            shares[cause] = ratio(self.inside[cause], self.duration) * slower
            rest = np.maximum(rest - shares[cause], 0)
        if self.trace.info.stream_only:
            # With no dependencies, only a task that stands far out is known to be waited for.
            late = (self.shape.slowness > STRAGGLER) & (
                self.duration > LONG_SHARE * self.trace.seconds
            )
            shares |= {"straggler": rest * late, "dispatch": rest * ~late}
        else:
            shares |= {
                cause: rest * (self.shape.shape == i) for i, cause in enumerate(SHAPE_CAUSES)
            }
        for cause, share in shares.items():
            books.add_tasks(cause, waited_for * share)
            if books.drawing:
                books.draw(cause, each * grid.level(self.start, self.stop, share))


def account(
    trace: Trace, baseline: Account | None = None, work: float = 1.0, bins: int = 0
) -> Account:
    """Account for a trial. `work` is how many times the baseline's work it did (weak scaling)."""
    accountant = _Accountant(trace, bins)
    books, inside = accountant.books, accountant.inside
    within = pd.DataFrame({c: books.by_group(s) for c, s in inside.items()}, index=books.names)
    within["tasks"] = books.by_group(trace.finished.to_numpy(float))
    accountant.book_workers()
    each, client = accountant.book_spare()
    accountant.book_awaited_tasks(each, _excess(within, baseline, work))

    busy = accountant.duration - inside["shuffle"] - inside["serialization"] - inside["transfer"]
    threads = np.array([info.threads for info in trace.info.workers])
    return Account(
        seconds=trace.seconds,
        slots=trace.slots,
        causes=books.causes,
        groups=pd.DataFrame(books.groups, index=books.names),
        inside=within,
        client=client,
        busy=np.bincount(trace["tasks"]["worker"], busy * accountant.kept, len(threads)) / threads,
        on_core=float(trace["tasks"]["cpu"].sum()),
        timeline=books.timeline(),
        occupied=books.occupied if bins else None,
    )


def _book_client(
    trace: Trace, books: Books, phases: pd.DataFrame, awaited: Floats, spare: Floats
) -> dict[str, float]:
    """Count the client among the awaited, in place, and book its share of the spare slots.

    It is awaited when nothing else is, and while it works towards a later submission.
    Returns the seconds by cause in which it alone was awaited.
    """
    grid, graphs = books.grid, trace["graphs"]
    sending = grid.level(*spans(graphs)) > 0
    working = grid.level(*spans(phases[phases["working"]])) > 0
    more_to_come = grid.times[:-1] < graphs["stop"].to_numpy().max(initial=0)
    alone = awaited < 1e-9
    counts = alone | sending | (working & more_to_come)
    awaited += counts
    share = ratio(spare, awaited) * counts
    sending &= ~working
    alone_seconds: dict[str, float] = defaultdict(float)
    masks = [
        (str(cause), (grid.level(*spans(rows)) > 0) & ~sending)
        for cause, rows in phases.groupby("cause")
    ]
    for cause, mask in [*masks, ("graph", sending)]:
        books.add_level(cause, share * mask)
        alone_seconds[cause] += grid.total((alone & mask).astype(float))
    return dict(alone_seconds)
