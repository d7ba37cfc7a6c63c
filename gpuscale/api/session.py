"""Live tuning from Python."""

import weakref
from pathlib import Path
from typing import Any, Self

from gpuscale.api import fields
from gpuscale.api.results import Result
from gpuscale.api.sweeps import Job, split_workloads
from gpuscale.experiments.live import LiveLoop
from gpuscale.model.report import LiveState
from gpuscale.model.spec import Spec
from gpuscale.render.progress import TerminalProgress
from gpuscale.store.config import read_config
from gpuscale.store.settings import validated

_UNMANAGED: "weakref.WeakSet[Live]" = weakref.WeakSet()
"""Sessions that no `with` block will close."""


class Live(Result, fields.LiveState):
    """A cluster with a job repeating. `rounds`, `settings`, `latest` and `tried` are attributes."""

    def __init__(self, loop: LiveLoop) -> None:
        self._loop, self._private = loop, ()
        weakref.finalize(self, loop.close)
        _UNMANAGED.add(self)

    @property
    def _record(self) -> LiveState:
        return self._loop.state

    @property
    def link(self) -> str:
        """The gpuscale page in Dask's dashboard."""
        return self._loop.link

    def set(self, /, **changes: Any) -> Self:
        """Change workers, shuffle, or a parameter such as partition_size, from the next round.

        A bad change raises InputError, and changes nothing.
        """
        self._loop.change(changes)
        return self

    def wait(self, rounds: int = 1, timeout: float | None = None) -> Self:
        """Wait for more rounds with the present settings. Raises GpuscaleError if the job fails."""
        self._loop.wait(rounds, timeout)
        return self

    def close(self) -> None:
        """End the cluster. Leaving a `with` block does the same."""
        self._loop.close()

    def __enter__(self) -> Self:
        _UNMANAGED.discard(self)
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def live(workload: Job | None = None, *, config: str | Path | None = None, **settings: Any) -> Live:
    """Start a cluster and repeat a job on it until `close`. The arguments are those of `sweep`.

    An earlier session is closed first, unless it is in a `with` block, so a notebook's cell can be
    run again. Raises InputError for more than one workload, transport or worker count.

        with gpuscale.live("groupby") as session:
            print(session.set(workers=2).wait(3).latest.seconds)
    """
    named, functions = split_workloads(workload)
    values = {"workers": 1} | read_config(config, settings | named)
    if not (values.get("workload") or functions or values.get("data")):
        values["workload"] = "groupby"
    spec = validated(Spec, values, str(config or "Settings"))
    for earlier in [each for each in _UNMANAGED if not each._loop.closing]:
        earlier.close()
        TerminalProgress().note("The earlier live session is closed: it would slow this one.")
    loop = LiveLoop(spec, TerminalProgress(), functions)
    TerminalProgress().note(f"Dashboard: {loop.link}")
    return Live(loop)
