"""Gives a worker's events to the scheduler in numbered pieces, so that it need not keep them.

A piece goes when the client asks, when the worker may be killed, and when it leaves.
"""

import asyncio
import contextlib
import math
import pickle
from collections.abc import Callable
from time import monotonic
from typing import Any

import psutil

from gpuscale.capture.probes.scheduler_internals import ask_probe
from gpuscale.capture.probes.scheduler_probe import HAND_OVER_SECONDS, Events

AT_RISK = 0.5
"""Of the memory that a worker can have. Below that it sends nothing unasked."""
RISE = 0.02
"""Of the same. A piece is sent each time that the worker's highest use rises by so much."""
PIECE_SECONDS = 1.0
"""Between two pieces, while its memory changes and does not rise."""

Taker = Callable[[bool], tuple[dict[str, Any], dict[str, Any]]]
"""Empties the logs, and gives their rows and all other events. It is told whether to hurry."""


def read_clock() -> float:
    return monotonic()


def host_memory() -> int:
    """That of the machine, or the tighter limit of a container."""
    from distributed.system import MEMORY_LIMIT

    return int(MEMORY_LIMIT)


def taken(log: Any) -> Any:
    """The rows of a list or an array, which then no longer has them. Another thread may add to it."""
    rows = log[:]
    del log[: len(rows)]
    return rows


class HandOver:
    """`sharing` is how many workers may share the host's memory."""

    def __init__(
        self, worker: Any, name: str, take: Taker, limit: int | None, sharing: int
    ) -> None:
        self.worker, self.name, self.take = worker, name, take
        share = min(host_memory(), psutil.virtual_memory().available) / max(sharing, 1)
        self.room = min(limit or math.inf, share)
        self.leaving: asyncio.Future[None] | None = None
        self.sending: asyncio.Future[None] | None = None
        self.made = 0
        self.unconfirmed: dict[int, bytes] = {}
        """The pieces that are not known to have arrived."""
        self.due = self.hurried = self.stopped = False
        self.highest, self.asked_at = 0.0, -math.inf
        self.untouched: int | None = None

    def packed(self, logs: dict[str, Any], rest: dict[str, Any]) -> Events:
        """As pickles, which Dask does not look into."""
        self.unconfirmed[self.made] = pickle.dumps(logs)
        self.made += 1
        return dict(self.unconfirmed), pickle.dumps(rest | {"pieces": self.made})

    def memory_changed(self, resident: int, mapped: int) -> None:
        """From any thread. An array that has just been mapped is about to be resident."""
        before, self.untouched = self.untouched, mapped - resident
        coming = resident + (0 if before is None else max(self.untouched - before, 0))
        if coming < AT_RISK * self.room:
            return
        now = monotonic()
        if now > self.asked_at + PIECE_SECONDS or coming > self.highest + RISE * self.room:
            self.highest, self.asked_at, self.hurried = resident, now, True
            self.worker.loop.add_callback(self.send)

    async def send(self) -> None:
        self.due = True
        if not self.sending or self.sending.done():
            self.sending = asyncio.ensure_future(self._send())
        await asyncio.shield(self.sending)

    async def _send(self) -> None:
        with contextlib.suppress(Exception):  # What did not arrive goes with the next piece.
            while self.due and not self.stopped:
                hurried, self.due, self.hurried = self.hurried, False, False
                events = self.packed(*self.take(hurried))
                await self._ask("keep_piece", self.worker.address, monotonic(), events)
                for number in events[0]:
                    del self.unconfirmed[number]

    async def _ask(self, method: str, *arguments: Any) -> Any:
        return await ask_probe(self.worker.scheduler, self.name, method, *arguments)

    async def _hand_over(self, events: Events) -> None:
        """With how the two clocks differ."""
        low, high = -math.inf, math.inf
        for _ in range(3):
            sent, clock = monotonic(), await self._ask("read_clock")
            low, high = max(low, sent - clock), min(high, monotonic() - clock)
        await self._ask("keep_events", self.worker.address, (low, high), events)

    async def leave(self, collect: Callable[[], Events]) -> None:
        """Hands over once. A closing worker can hang before its teardown, until its nanny kills it."""
        with contextlib.suppress(Exception):  # The scheduler may have gone first.
            self.leaving = self.leaving or asyncio.ensure_future(self._hand_over(collect()))
            await asyncio.wait_for(asyncio.shield(self.leaving), HAND_OVER_SECONDS)
