"""Records code that makes, uses and closes a cluster of its own.

Dask is not imported here until the code has imported it, so its settings still take effect.
"""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Collection
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

import wrapt

from gpuscale.capture.probes.hidden_thread import HiddenThread
from gpuscale.capture.probes.patches import Patches
from gpuscale.capture.recording.client_watch import ClientWatch
from gpuscale.capture.recording.output_watch import Outputs, OutputWatch
from gpuscale.capture.recording.raw_events import RawEvents

if TYPE_CHECKING:
    from gpuscale.capture.recording.recorder import Recorder
    from gpuscale.core.trace import Trace

_WORKS = ("submit", "map", "get", "compute", "persist", "scatter", "run")
COLLECT_SECONDS = 120
"""A worker whose task holds the GIL never hands its events over, and the job must still end."""

NO_WORKERS = "Nothing was recorded, because the cluster had no worker at any time."
NO_CLIENT = (
    "Nothing was recorded, because no Dask client was given work. Make a "
    'distributed.Client() and do not pass scheduler="threads"; or use `gpuscale sweep --script`, '
    "which brings its own cluster."
)
FAILED_FIRST = (
    "Nothing was recorded, because the job stopped before it gave a Dask client any work."
)
NEVER_CONNECTS = (
    "The script starts a cluster and never connects to it, so the cluster idles while the script's "
    "own process does the work. Add client = Client(cluster)."
)


class Recorded(NamedTuple):
    """The end of a recording, as plain data that another process can be handed."""

    raw: RawEvents | None = None
    problem: str = ""
    """Why there are no events."""
    shuffle: str = "p2p"
    second_client: bool = False
    outputs: Outputs | None = None
    made_cluster: bool = False
    cut: bool = False
    """Whether it ends at a checkpoint, before the job did."""

    def trace(self, early: str | None) -> "Trace":
        """`early` completes "the job ..." if it did not finish."""
        from gpuscale.capture.recording.assemble import assemble
        from gpuscale.capture.recording.named_lines import with_few_strings
        from gpuscale.capture.recording.script_clock import on_the_jobs_clock
        from gpuscale.core.codes import Code
        from gpuscale.core.finding import Finding

        assert self.raw
        second = Finding(
            code=Code.SECOND_CLIENT,
            message="The job went on with a second client, and the recording ends there.",
            fix="Use one client throughout to record all of it.",
        )
        self.raw.read_journal()
        trace = with_few_strings(on_the_jobs_clock(assemble(self.raw, early), self.raw.copies))
        return trace.noting((second,) * self.second_client)


class OneRun:
    """The recording follows the first client that is given work, until it or its cluster closes.

    `packages` are the user's own, though they may be installed. `folder` is a private one, for copies
    of what the job produces that another process is to read. `prepare` is called with that client,
    off the clock.
    """

    def __init__(
        self,
        label: str,
        root: str | None = None,
        packages: Collection[str] = (),
        folder: str | None = None,
        prepare: Callable[[Any], None] = lambda _: None,
    ) -> None:
        self.prepare, self.folder = prepare, folder
        self.on_checkpoint: Callable[[Recorded], None] | None = None
        """Is given what would be left if this process were killed."""
        self.label, self.root, self.watch = label, root, ClientWatch(packages=packages)
        self.outputs = OutputWatch(self.watch.tree, folder)
        self.recorder: Recorder | None = None
        self.problem: str | None = None
        """Why there is no recording, though a client was used."""
        self.patches = Patches()
        self.second_client = self.ended = self.collected = False
        self.made: set[str] = set()
        """Whether the code has made a `cluster`, and a `client`."""
        self.driving: int | None = None
        """The thread that first gave the cluster work."""
        self.lock = threading.RLock()
        self.busy = False
        """The recorder's own calls must not be taken for the job's."""
        self.marking = contextlib.ExitStack()
        self.on_cluster = contextlib.ExitStack()
        """Is closed once the events are collected, while the client still works."""

    def start(self, base: CodeType | None = None) -> None:
        """`base` is the function that runs the job. By default it is the caller."""
        self.watch.tree.base = base or sys._getframe(1).f_code
        self.outputs.start()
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

            def preceded(target: Any, /, *arguments: Any, **keywords: Any) -> Any:
                tapped = name in vars(target)
                act(target)
                try:
                    if not tapped and name in vars(target):  # The recording began with this call.
                        return getattr(target, name)(*arguments, **keywords)
                    return method(target, *arguments, **keywords)
                except BaseException as error:  # The job may print its traceback.
                    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                    raise

            preceded.__code__ = preceded.__code__.replace(co_name=name)  # It names the step.
            self.patches.put(owner, name, functools.wraps(method)(preceded))

        if not self.ended:
            for name in _WORKS:
                before(distributed.Client, name, self._used)
            for name in ("close", "shutdown"):
                before(distributed.Client, name, self._closing)
            before(distributed.deploy.Cluster, "close", self._closing)
            before(distributed.SpecCluster, "close", self._closing_workers)
            before(distributed.deploy.Cluster, "_start", lambda _: self.made.add("cluster"))
            before(distributed.Client, "_start", lambda _: self.made.add("client"))
            self.outputs.follow()
            self._follow_dask(distributed)

    def _used(self, client: Any) -> None:
        # A worker's own client, on a cluster of threads, is part of a task.
        if self.ended or self.busy or client.id.startswith("Client-worker"):
            return
        if self.recorder is None and not self.problem:
            self.attach(client)
        elif self.recorder and client.id != self.recorder.client.id:
            self.second_client = True
            self.stop()

    def attach(
        self, client: Any, workers: Collection[str] | None = None, shared: bool = True
    ) -> None:
        with self.lock:
            if self.recorder:
                return
            self.busy, self.driving = True, threading.get_ident()
            try:
                from gpuscale.capture.recording.recorder import Recorder

                recorder = Recorder(
                    client, workers, self.label, self.watch, self.root, shared, self.outputs
                )
                recorder.raw.journal.folder = self.folder
                if keep := self.on_checkpoint:
                    cut = Recorded(shuffle=recorder.shuffle, cut=True)
                    recorder.on_checkpoint = lambda raw: keep(cut._replace(raw=raw))
                self.prepare(client)
                recorder.attach()
                self.recorder = recorder
                if self.driving == self.watch.sampler.watched:
                    self.marking.enter_context(recorder.marking())
            except Exception as error:  # The job must run all the same.
                self.problem = f"The cluster could not be recorded: {error}"
            finally:
                self.busy = False

    def _closing_workers(self, cluster: Any) -> None:
        if cluster.status.name == "running" and not cluster.scheduler_info["workers"]:
            self.made.discard("cluster")  # Its constructor closes it so, before it raises.
        self._closing(cluster)

    def _closing(self, closed: Any) -> None:
        client = self.recorder and self.recorder.client
        if not client or self.collected or closed.asynchronous:
            return
        with contextlib.suppress(Exception):  # Another cluster, which may never have started.
            if closed is client or client.scheduler.address == closed.scheduler_address:
                self._collect()

    def _collect(self, early: bool = False) -> None:
        def collect(recorder: "Recorder") -> None:
            try:
                with self.on_cluster:
                    recorder.collect(early)
            except Exception as error:
                self.problem = f"The cluster's events could not be collected: {error}"
            finally:
                recorder.detach()

        with self.lock:
            if self.recorder and not self.collected:
                self.collected = True
                collecting = HiddenThread(functools.partial(collect, self.recorder))
                if not collecting.start().join(COLLECT_SECONDS):
                    self.problem = f"A worker did not hand over its events in {COLLECT_SECONDS} s."

    def stop(self, early: bool = False) -> None:
        """If `early`, the job may still be sending work."""
        self.ended = True
        self.watch.stop()
        self.patches.undo()
        self._collect(early)

    def forked(self) -> None:
        """In a child process, whose work is not recorded."""
        self.ended = self.collected = True
        self.watch.forked()
        self.outputs.let_go()

    def progress(self) -> str:
        return self.recorder.progress() if self.recorder and not self.collected else "on the client"

    def finish(self, early: bool = False, failed: bool = False) -> Recorded:
        self.stop(early)
        self.outputs.stop()
        with contextlib.suppress(ValueError):  # It was entered in another context.
            self.marking.close()
        outputs = None if early else self.outputs.outputs()
        ended = Recorded(outputs=outputs, made_cluster="cluster" in self.made)
        if self.problem and self.recorder:
            self.recorder.raw.journal.remove()
        if self.problem or not self.recorder:
            idle = NEVER_CONNECTS if self.made == {"cluster"} else NO_CLIENT
            return ended._replace(problem=self.problem or (FAILED_FIRST if failed else idle))
        raw = self.recorder.raw
        raw.watch = self.watch.events()
        if not raw.members:
            raw.journal.remove()
            return ended._replace(problem=NO_WORKERS)
        return ended._replace(
            raw=raw, shuffle=self.recorder.shuffle, second_client=self.second_client
        )
