"""The account: every slot-second of a trial goes to exactly one cause. docs/method.md has the rules."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuscale.analysis.client import client_phases
from gpuscale.analysis.inside import inside_tasks
from gpuscale.analysis.intervals import Floats, Grid, ratio, spans
from gpuscale.analysis.slots import SlotReader
from gpuscale.analysis.stages import SHAPE_CAUSES, stages
from gpuscale.model.causes import CAUSES, CLASSES, by_class
from gpuscale.model.trace import Trace

NETWORK_WAITS = ("shuffle", "transfer")
PASSED_ON = (*NETWORK_WAITS, "serialization", "storage", "spill", "core_wait")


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
    timeline: Floats | None
    """Share of slots by worker, time bin and class."""
    occupied: Floats | None
    """Share of slots that ran a task, by worker and time bin."""

    @property
    def classes(self) -> dict[str, float]:
        return by_class(self.causes)


class _Books:
    """Adds up slot-seconds by cause, by task group and, for a timeline, by time bin."""

    def __init__(self, trace: Trace, grid: Grid, edges: Floats) -> None:
        self.grid, self.edges = grid, edges
        self.names = trace["tasks"]["group"].cat.categories
        self.group = trace["tasks"]["group"].cat.codes.to_numpy()
        self.causes = dict.fromkeys(CAUSES, 0.0)
        self.groups: dict[str, Floats] = {cause: np.zeros(len(self.names)) for cause in CAUSES}
        bins = max(len(edges) - 1, 0)
        self.own = np.zeros((len(trace.info.workers), bins, len(CLASSES)))
        self.spare = np.zeros((len(trace.info.workers), bins))
        self.occupied = np.zeros((len(trace.info.workers), bins))
        self.shared = np.zeros((bins, len(CLASSES)))

    @property
    def drawing(self) -> bool:
        return len(self.edges) > 0

    def binned(self, level: Floats) -> Floats:
        return self.grid.integral(level, self.edges[:-1], self.edges[1:])

    def by_group(self, seconds: Floats) -> Floats:
        return np.bincount(self.group, seconds, len(self.names)).astype(float)

    def draw(self, cause: str, level: Floats, worker: int | None = None) -> None:
        if self.drawing:
            sheet = self.shared if worker is None else self.own[worker]
            sheet[:, CLASSES.index(CAUSES[cause].kind)] += self.binned(level)

    def add_level(self, cause: str, level: Floats, worker: int | None = None) -> None:
        self.causes[cause] += self.grid.total(level)
        self.draw(cause, level, worker)

    def add_tasks(self, cause: str, seconds: Floats) -> None:
        self.causes[cause] += float(seconds.sum())
        self.groups[cause] += self.by_group(seconds)

    def blame(self, cause: str, seconds: float, weights: Floats) -> None:
        """Name the groups behind seconds that are already booked."""
        if (total := weights.sum()) > 0:
            self.groups[cause] += self.by_group(weights) * seconds / total

    def timeline(self) -> Floats | None:
        if not self.drawing:
            return None
        mix = ratio(self.shared, self.shared.sum(axis=1, keepdims=True))
        seconds = self.own + self.spare[:, :, None] * mix
        return ratio(seconds, seconds.sum(axis=2, keepdims=True))


def _excess(now: pd.DataFrame, baseline: Account | None, work: float) -> pd.DataFrame:
    """By group and cause, the share of the time inside tasks that the baseline did not have."""
    now = now[list(PASSED_ON)]
    if baseline is None:
        return now * 0 + [cause in NETWORK_WAITS for cause in PASSED_ON]
    before = baseline.inside[list(PASSED_ON)].reindex(now.index) * work
    # Reading by tasks that the baseline did not have is not known to be any slower.
    before = before.fillna({"storage": now["storage"]}).fillna(0)
    return (1 - before / now).fillna(0).clip(0, 1)


def account(
    trace: Trace, baseline: Account | None = None, work: float = 1.0, bins: int = 0
) -> Account:
    """Account for a trial. `work` is how many times the baseline's work it did (weak scaling)."""
    tasks, fetches = trace["tasks"], trace["fetches"]
    start, stop = spans(tasks)
    duration = np.maximum(stop - start, 0)
    inside = inside_tasks(trace)
    own = duration - inside["core_wait"] - inside["shuffle"]
    shape = stages(trace, own, inside["storage"] + inside["decode"])
    phases = client_phases(trace)
    edges = np.linspace(0, trace.seconds, bins + 1) if bins else np.zeros(0)
    events = (tasks, fetches, phases, trace["transfers"], trace["stalls"], trace["graphs"])
    grid = Grid(trace.seconds, edges, shape.ready, *(t for each in events for t in spans(each)))
    books = _Books(trace, grid, edges)

    # Each worker's own slots: running, blocked with work coming, or spare.
    reader = SlotReader(trace, grid, shape.ready)
    running, spare, surplus = (np.zeros(len(grid.widths)) for _ in range(3))
    blocked: dict[str, Floats] = defaultdict(lambda: np.zeros(len(grid.widths)))
    kept = np.zeros(len(tasks))
    fetch_blame = np.zeros(len(tasks))
    for worker in range(len(trace.info.workers)):
        slots = reader.read(worker)
        here = tasks["worker"].to_numpy() == worker
        weight = np.ones(len(grid.widths)) if slots.crowding is None else slots.crowding
        kept[here] = ratio(grid.integral(weight, start[here], stop[here]), duration[here])
        for cause, level in slots.blocked.items():
            books.add_level(cause, level, worker)
            blocked[cause] += level
        mine = fetches[(fetches["worker"] == worker) & (fetches["task"] >= 0)]
        np.add.at(fetch_blame, mine["task"], grid.integral(slots.fetch_rate, *spans(mine)))
        running += slots.running
        spare += slots.spare
        surplus += slots.surplus
        if books.drawing:
            books.spare[worker] = books.binned(slots.spare)
            capacity = np.diff(edges) * trace.info.workers[worker].threads
            books.occupied[worker] = books.binned(slots.running) / capacity
            for cause, seconds in inside.items():
                if seconds[here].any():
                    share = ratio(seconds[here], duration[here])
                    books.draw(cause, grid.level(start[here], stop[here], share), worker)
    for cause, seconds in inside.items():
        books.add_tasks(cause, seconds * kept)
    within = pd.DataFrame({c: books.by_group(s) for c, s in inside.items()}, index=books.names)
    within["tasks"] = books.by_group(trace.finished.to_numpy(float))

    # Spare slots: beside a queue elsewhere, or else waiting for whatever is under way.
    awaited = trace.slots - spare
    imbalance = np.minimum(spare, surplus)
    books.add_level("imbalance", imbalance)
    spare -= imbalance
    client = _book_client(trace, books, phases, awaited, spare)
    each = ratio(spare, awaited)
    queueing = grid.level(shape.ready, start)
    for cause, level in (*blocked.items(), ("imbalance", imbalance)):
        if cause != "imbalance":
            books.add_level(cause, passed := level * each)
            level = level + passed
        weights = fetch_blame
        if cause not in ("transfer", "core_wait"):
            weights = grid.integral(ratio(level, queueing), shape.ready, start)
        books.blame(cause, grid.total(level), weights)

    waited_for = grid.integral(each, start, stop)
    if (counted := waited_for.sum()) > 0:  # Equal unless tasks overlapped beyond their threads.
        waited_for *= grid.total(each * running) / counted
    excess = _excess(within, baseline, work)
    rest = np.ones(len(tasks))
    shares = {}
    for cause in PASSED_ON:
        if excess[cause].any():
            shares[cause] = ratio(inside[cause], duration) * excess[cause].to_numpy()[books.group]
            rest = np.maximum(rest - shares[cause], 0)
    if trace.info.stream_only:
        shares["dispatch"] = rest
    else:
        shares |= {cause: rest * (shape.shape == i) for i, cause in enumerate(SHAPE_CAUSES)}
    for cause, share in shares.items():
        books.add_tasks(cause, waited_for * share)
        if books.drawing:
            books.draw(cause, each * grid.level(start, stop, share))

    useful = duration - inside["shuffle"] - inside["serialization"] - inside["transfer"]
    threads = np.array([info.threads for info in trace.info.workers])
    return Account(
        seconds=trace.seconds,
        slots=trace.slots,
        causes=books.causes,
        groups=pd.DataFrame(books.groups, index=books.names),
        inside=within,
        client=client,
        busy=np.bincount(tasks["worker"], useful * kept, len(threads)) / threads,
        timeline=books.timeline(),
        occupied=books.occupied if bins else None,
    )


def _book_client(
    trace: Trace, books: _Books, phases: pd.DataFrame, awaited: Floats, spare: Floats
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
