"""Live tuning from Python."""

import weakref
from pathlib import Path
from typing import Any, Self

from gpuscale.api.metrics_server import MetricsServer
from gpuscale.api.results import Result, from_record
from gpuscale.api.sweeps import Job, split_workloads
from gpuscale.config.settings import validated
from gpuscale.config.spec_files import read_config
from gpuscale.core.spec import Spec
from gpuscale.render.progress import TerminalProgress
from gpuscale.report.results import Explanation
from gpuscale.studies.live.results import LiveSetting, LiveState
from gpuscale.studies.live.session import LiveLoop

_UNMANAGED: "weakref.WeakSet[Live]" = weakref.WeakSet()
"""Sessions that no `with` block will close."""


class Live(Result):
    """A cluster with a job repeating. `rounds`, `settings`, `latest` and `tried` are attributes."""

    device: str = from_record()
    stand_in: bool = from_record()
    workers_kind: str = from_record()
    workload: str = from_record()
    rounds: int = from_record()
    settings: dict[str, Any] = from_record()
    latest: Explanation | None = from_record()
    tried: tuple[LiveSetting, ...] = from_record()
    ended: bool = from_record()

    _formats = (*Result._formats, "prometheus")

    def __init__(self, loop: LiveLoop, server: MetricsServer | None = None) -> None:
        self._loop, self._server = loop, server
        self._inputs = self._private = ()
        weakref.finalize(self, loop.close)
        self._stop_serving = weakref.finalize(self, server.close if server else lambda: None)
        _UNMANAGED.add(self)

    @property
    def _record(self) -> LiveState:
        return self._loop.state

    def _metrics(self, record: LiveState) -> str:
        # Imported here, to keep a sweep's start short.
        from gpuscale.render.export.metrics import metrics_text
        from gpuscale.studies.live.metrics import live_samples

        return metrics_text(live_samples(record))

    @property
    def link(self) -> str:
        """The gpuscale page in Dask's dashboard."""
        return self._loop.link

    @property
    def metrics_link(self) -> str | None:
        """Where Prometheus can scrape it, if `metrics` was given."""
        return self._server.link if self._server else None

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
        self._stop_serving()

    def __enter__(self) -> Self:
        _UNMANAGED.discard(self)
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def live(
    workload: Job | None = None,
    *,
    config: str | Path | None = None,
    metrics: str | int | None = None,
    **settings: Any,
) -> Live:
    """Start a cluster and repeat a job on it until `close`. The arguments are those of `sweep`.

    `metrics` is a port on which to serve Prometheus metrics on loopback, or HOST:PORT.

    An earlier session is closed first, unless it is in a `with` block, so a notebook's cell can be
    run again. Raises InputError for more than one workload, transport or worker count.

        with gpuscale.live("groupby") as session:
            print(session.set(workers=2).wait(3).latest.seconds)
    """
    named, functions = split_workloads(workload)
    values = {"workers": 1} | read_config(config, settings | named)
    if not (functions or any(map(values.get, ("workload", "data", "script", "module")))):
        values["workload"] = "groupby"
    spec = validated(Spec, values, str(config or "Settings"))
    for earlier in [each for each in _UNMANAGED if not each._loop.closing]:
        earlier.close()
        TerminalProgress().note("The earlier live session is closed: it would slow this one.")
    server = None if metrics is None else MetricsServer(metrics)
    try:
        loop = LiveLoop(spec, TerminalProgress(), functions)
    except BaseException:
        if server:
            server.close()
        raise
    TerminalProgress().note(f"Dashboard: {loop.link}")
    if server:
        server.state = lambda: loop.state
        TerminalProgress().note(f"Metrics: {server.link}")
    return Live(loop, server)
