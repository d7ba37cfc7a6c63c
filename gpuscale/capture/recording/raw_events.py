"""What client, scheduler and workers recorded, before it is put on one clock."""

import math
import pickle
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gpuscale.capture.recording.client_watch import ClientEvents
from gpuscale.capture.recording.clocks import Offset
from gpuscale.capture.recording.journal import CLIENT, SCHEDULER, Journal

if TYPE_CHECKING:  # It imports Dask.
    from gpuscale.capture.probes.client_internals import ClientRun
    from gpuscale.core.finding import Finding

_ONLY_AT_THE_END = ("unfinished", "opened", "footers")


def _joined(logs: dict[str, Any], latest: dict[str, Any]) -> dict[str, Any]:
    """A worker's events. One that did not hand them over at the end lacks some."""
    for name, rows in latest.pop("going_on").items():
        logs[name] += rows
    return {name: [] for name in _ONLY_AT_THE_END} | {"device": None, "modules": {}} | logs | latest


@dataclass
class RawEvents:
    """Raw recordings, each on the clock of the process that made it."""

    offsets: dict[str, Offset]
    chosen: Collection[str] | None
    root: str
    shared: bool
    """Whether other clients may use the cluster."""
    watch: ClientEvents = field(init=False)
    """Set when the recording ends."""
    collected: float = math.inf
    failed_futures: dict[Any, str] = field(default_factory=dict)
    client_marks: list[tuple[Any, ...]] = field(default_factory=list)
    client_runs: list["ClientRun"] = field(default_factory=list)
    pauses: list[tuple[float, float]] = field(default_factory=list)
    """When the client copied values for the answer's digest."""
    noticed: tuple["Finding", ...] = ()
    loopback_bytes: int | None = None
    scheduler: dict[str, Any] = field(default_factory=dict)
    workers: dict[str, dict[str, Any]] = field(default_factory=dict)
    cut_short: list[str] = field(default_factory=list)
    """The workers that died, and whose events end with the last that they had handed over."""
    journal: Journal = field(default_factory=Journal)
    latest: dict[str, bytes] = field(default_factory=dict)
    """By worker, its events that are in no log. `workers` is empty until `read_journal`."""

    def read_journal(self) -> None:
        """Once the recording has ended, and best in a process that is not the job's."""
        from gpuscale.capture.recording.other_clients import only_ours

        if "sent" in self.scheduler:
            return
        logs, counts = self.journal.read()
        self.journal.remove()
        earlier = logs.get(CLIENT, {}).items()
        self.watch = self.watch._replace(
            **{n: rows + getattr(self.watch, n) for n, rows in earlier}
        )
        self._keep_the_jobs(**logs[SCHEDULER])
        others = self.scheduler.pop("others") - self.scheduler["sent"]
        for address, pickled in self.latest.items():
            latest = pickle.loads(pickled)
            if counts.get(address, 0) >= latest["pieces"]:
                self.workers[address] = only_ours(_joined(logs[address], latest), others)
        for address in self.workers.keys() & self.scheduler["handed_over"].keys():
            self.workers[address]["unfinished"] = []  # They ran elsewhere.
        self.latest = {}

    def _keep_the_jobs(self, graphs: list[Any], wanted: list[Any]) -> None:
        state, sent = self.scheduler, {task[0] for *_, tasks in graphs for task in tasks}
        for name in ("errors", "dropped"):
            state[name] = {key: each for key, each in state.get(name, {}).items() if key in sent}
        pending = state.get("pending", set()) & sent
        state |= {"graphs": graphs, "wanted": set(wanted), "sent": sent, "pending": pending}

    @property
    def start(self) -> float:
        return self.watch.started

    @property
    def stop(self) -> float:
        return self.watch.stopped

    @property
    def copies(self) -> list[tuple[float, float]]:
        """The pauses, in seconds of the trial."""
        return [(start - self.start, stop - self.start) for start, stop in self.pauses]

    def zero(self, name: str) -> float:
        """The start of the trial, on that process's clock."""
        return self.start + self.offsets[name].seconds

    @property
    def job_runs(self) -> list["ClientRun"]:
        """The calls of `client.run` within the trial. Those after it are the recorder's own."""
        return [call for call in self.client_runs if call.start < min(self.stop, self.collected)]

    def lifetime(self, address: str) -> tuple[float, float]:
        """When a worker joined and left, in seconds of the trial."""
        zero = self.zero("scheduler")
        joined, left = (self.scheduler[each] for each in ("joined", "left"))
        return joined.get(address, -math.inf) - zero, left.get(address, math.inf) - zero

    @cached_property
    def members(self) -> list[str]:
        """The workers to account for: those chosen, or else all that were there at some time."""
        if self.chosen is not None:
            return sorted(self.chosen)
        lifetimes = {address: self.lifetime(address) for address in self.scheduler["threads"]}
        seconds = min(self.stop, self.collected) - self.start
        return sorted(
            at for at, (joined, left) in lifetimes.items() if joined < seconds and left > 0
        )

    @cached_property
    def addresses(self) -> list[str]:
        """The members whose events are here."""
        return [each for each in self.members if each in self.workers and each in self.offsets]

    @cached_property
    def lost(self) -> list[str]:
        """The members that went without handing their events over. One that had just come has none."""
        silent = sorted(set(self.members) - set(self.addresses))
        return [
            at
            for at in silent
            if at in self.scheduler["left"] or at not in self.scheduler["joined"]
        ]
