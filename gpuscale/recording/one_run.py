"""Records code that makes, uses and closes a cluster of its own.

Dask is not imported here until the code has imported it, so its settings still take effect.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import wrapt

from gpuscale.probes.patches import Patches
from gpuscale.recording.client_watch import ClientWatch

if TYPE_CHECKING:
    from gpuscale.model.trace import Trace
    from gpuscale.recording.recorder import Recorder

_WORKS = ("submit", "map", "get", "compute", "persist", "scatter", "run")

NO_WORKERS = "Nothing was recorded, because the cluster had no worker at any time."


class OneRun:
    """The recording follows the first client that is given work, until it or its cluster closes."""

    def __init__(self, label: str, root: str | None = None) -> None:
        self.label, self.root, self.watch = label, root, ClientWatch()
        self.recorder: Recorder | None = None
        self.problem: str | None = None
        """Why there is no recording, though a client was used."""
        self.patches = Patches()
        self.second_client = self.ended = self.collected = False
        self.lock = threading.RLock()
        self.busy = False
        """The recorder's own calls must not be taken for the job's."""
        self.marking = contextlib.ExitStack()

    def start(self) -> None:
        """Call it from the function that runs the job."""
        self.watch.tree.base = sys._getframe(1).f_code
        wrapt.register_post_import_hook(self._follow_dask, "dask")
        wrapt.register_post_import_hook(self._follow, "distributed")
        self.watch.start()

    def _follow_dask(self, _: Any) -> None:
        """If it is `distributed` that imports Dask, this waits until that has been imported too."""
        importing = "distributed" in sys.modules and not hasattr(
            sys.modules["distributed"], "Client"
        )
        if not (importing or self.watch.origins.patches):
            self.watch.follow_dask()

    def _follow(self, distributed: Any) -> None:
        def before(owner: type, name: str, act: Callable[[Any], None]) -> None:
            method = vars(owner)[name]

            def preceded(target: Any, *arguments: Any, **keywords: Any) -> Any:
                act(target)
                return method(target, *arguments, **keywords)

            preceded.__code__ = preceded.__code__.replace(co_name=name)  # It names the step.
            self.patches.put(owner, name, functools.wraps(method)(preceded))

        if not self.ended:
            for name in _WORKS:
                before(distributed.Client, name, self._used)
            for name in ("close", "shutdown"):
                before(distributed.Client, name, self._closing)
            for owner in (distributed.deploy.Cluster, distributed.SpecCluster):
                before(owner, "close", self._closing)
            self._follow_dask(distributed)

    def _used(self, client: Any) -> None:
        # A worker's own client, on a cluster of threads, is part of a task.
        if self.ended or client.id.startswith("Client-worker"):
            return
        if self.recorder is None and not self.problem:
            self._attach(client)
        elif self.recorder and client is not self.recorder.client:
            self.second_client = True
            self.stop()

    def _attach(self, client: Any) -> None:
        with self.lock:
            if self.busy or self.recorder:
                return
            self.busy = True
            try:
                from gpuscale.recording.recorder import Recorder

                recorder = Recorder(client, None, self.label, self.watch, self.root)
                recorder.attach()
                self.recorder = recorder
                if threading.get_ident() == self.watch.sampler.watched:
                    self.marking.enter_context(recorder.marking())
            except Exception as error:  # The job must run all the same.
                self.problem = f"The cluster could not be recorded: {error}"
            finally:
                self.busy = False

    def _closing(self, closed: Any) -> None:
        client = self.recorder and self.recorder.client
        if not client or self.collected or closed.asynchronous:
            return
        with contextlib.suppress(Exception):  # Another cluster, which may never have started.
            if closed is client or client.scheduler.address == closed.scheduler_address:
                self._collect()

    def _collect(self) -> None:
        with self.lock:
            if self.recorder and not self.collected:
                self.collected = True
                try:
                    self.recorder.collect()
                except Exception as error:
                    self.problem = f"The cluster's events could not be collected: {error}"
                finally:
                    self.recorder.detach()

    def stop(self) -> None:
        self.ended = True
        self.watch.stop()
        self.patches.undo()
        self._collect()

    def progress(self) -> str:
        return self.recorder.progress() if self.recorder and not self.collected else "on the client"

    def trace(self, early: str | None) -> "Trace | None":
        """Ends the recording. `early` completes "the job ..." if it did not finish."""
        self.stop()
        with contextlib.suppress(ValueError):  # It was entered in another context.
            self.marking.close()
        if self.problem or not self.recorder:
            return None
        from gpuscale.model.codes import Code
        from gpuscale.model.finding import Finding
        from gpuscale.recording.assemble import assemble
        from gpuscale.recording.script_clock import on_the_jobs_clock

        if not self.recorder.raw.members:
            self.problem = NO_WORKERS
            return None
        second = Finding(
            code=Code.SECOND_CLIENT,
            message="The job went on with a second client, and the recording ends there.",
            fix="Use one client throughout to record all of it.",
        )
        trace = on_the_jobs_clock(assemble(self.recorder.raw, early))
        return trace.noting((second,) * self.second_client)
