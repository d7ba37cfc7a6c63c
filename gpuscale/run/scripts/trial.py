"""Inside the process of a sweep's script trial: the script gets the sweep's cluster, not its own.

What needs Dask is imported only once the script has imported it.
"""

import atexit
import contextlib
import math
import os
import pickle
import sys
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import wrapt

from gpuscale.capture.failures import failure_of, timed_out, whereabouts
from gpuscale.capture.probes.hidden_thread import HiddenThread
from gpuscale.capture.probes.writes import WriteWatch
from gpuscale.capture.programs.inside import Session
from gpuscale.capture.programs.launch import (
    CUT,
    DEADLINE,
    ENDING,
    WHERE,
    Ending,
    Orders,
    TrialEnding,
    leave,
)
from gpuscale.capture.recording.one_run import NEVER_CONNECTS, Recorded
from gpuscale.capture.recording.ticker import PROGRESS_SECONDS
from gpuscale.core.errors import GpuscaleError
from gpuscale.run.clusters.hangs import prepare_for_hangs

if TYPE_CHECKING:
    from gpuscale.run.clusters.adoption import Adoption
    from gpuscale.run.scripts.orders import TrialOrders

POLL_SECONDS = 0.25
CLOSING_SECONDS = 30
"""For a script that ends just in time to hand over its events, and close the cluster."""
FOR_THE_WORKERS = ("resources", "preload")
"""With `env`, the arguments of a script's local cluster without which its tasks would not run."""
CANNOT_RESTART = (
    "The script restarts or replaces its workers after it has used them, and this cluster is kept "
    "between trials, so it is never restarted. Sweep it on local workers, or use gpuscale run."
)


class TrialSession(Session):
    FIRST_PROGRESS = 30
    """Until its cluster is up."""

    def __init__(self, folder: Path, orders: Orders) -> None:
        super().__init__(folder, orders)
        self.environment = dict(os.environ)
        self.worker_variables: dict[str, str] = {}
        self.adoption: Adoption | None = None
        self.client: Any = None
        self.workers: list[str] = []
        self.cluster, self.on_cluster = contextlib.ExitStack(), contextlib.ExitStack()
        self.failure: tuple[str, str | None] | None = None
        self.startup: float | None = None
        self.report: Any = None
        self.setting_up, self.deadline = orders.has_setup, math.inf

    @cached_property
    def trial(self) -> "TrialOrders":
        return pickle.loads(self.orders.trial or b"")

    def begin(self) -> None:
        prepare_for_hangs("the script")
        if self.orders.writes_log:
            WriteWatch(self.orders.writes_log, [str(self.folder.parent)]).start()
        HiddenThread(self._await_cut).start()
        wrapt.register_post_import_hook(self._adopt, "distributed")
        if self.setting_up:
            self._set_up()
        super().begin()
        if self.client:
            self._watch_cluster()

    def _adopt(self, _: Any) -> None:
        from gpuscale.run.clusters.adoption import Adoption

        self.adoption = Adoption(self)
        self.adoption.install()
        atexit.register(self._close)  # Now, so that it runs just before Dask's own handlers.

    def _allow(self, seconds: float, reason: str) -> None:
        self.deadline = time.monotonic() + seconds
        leave(self.folder, DEADLINE, (self.deadline, reason))

    def _set_up(self) -> None:
        """If it fails, the script does not start."""
        from distributed import default_client

        from gpuscale.run.workloads.jobs import PREPARED, load_job
        from gpuscale.run.workloads.params import converted
        from gpuscale.run.workloads.prepared import Prepared

        setup = self.trial.setup
        assert setup
        try:
            first, function = sys.path[0], load_job(setup.job)
            sys.path.insert(0, first)
            arguments = converted(function, setup.arguments)
            prepared = Prepared(client := default_client())
            self._allow(self.trial.timeout, timed_out("set-up", self.trial.timeout))
            prepared.keep(
                function(**arguments, **({"client": client} if setup.wants_client else {}))
            )
        except BaseException as error:
            reason, traceback = failure_of(error)
            self.failure = self.failure or (
                f"The set-up {setup.job.name} failed. {reason}",
                traceback,
            )
            raise SystemExit(1) from None
        self.prepared, self.setting_up = prepared, False
        setattr(sys.modules["__main__"], PREPARED, prepared.value)

    def _connect(self, options: dict[str, Any]) -> tuple[Any, list[str]]:
        from distributed import Client

        from gpuscale.capture.probes import ship_by_value
        from gpuscale.run.clusters.connect import confine, connect
        from gpuscale.run.clusters.forkserver import share_forkserver
        from gpuscale.run.scripts.inheritance import keep_the_script_off_workers

        trial = self.trial
        if not trial.borrowed:
            os.environ.update({k: v for k, v in self.environment.items() if k.startswith("UCX_")})
            keep_the_script_off_workers()
            if trial.forkserver:
                share_forkserver(trial.forkserver)
            self.worker_variables = {k: str(v) for k, v in (options.pop("env", None) or {}).items()}
            kept = {name: options.pop(name) for name in FOR_THE_WORKERS if options.get(name)}
            request = replace(trial.request, options=kept)
            return self.cluster.enter_context(connect(request, trial.scratch, default=False))
        ship_by_value()
        address, security, workers = trial.borrowed
        client = Client(address, security=security, set_as_default=False)
        self.cluster.callback(client.close)
        confine(client, trial.request.spec, workers)
        return client, workers

    def connect(self, options: dict[str, Any]) -> Any:
        from gpuscale.capture.probes.write_probe import watching_workers

        began, spec = time.monotonic(), self.trial.request.spec
        seconds = spec.cluster.start_timeout + 60
        self._allow(seconds, f"The cluster did not start within {seconds:g} s.")
        self.recording.busy = True
        try:
            self.client, self.workers = self._connect(options)
            log, scratch = self.orders.writes_log, str(self.trial.scratch)
            self.cluster.enter_context(
                watching_workers(self.client, log, spec.cluster.local, scratch)
            )
        except Exception as error:
            self.failure = f"The cluster did not start. {failure_of(error)[0]}", None
            raise
        finally:
            self.recording.busy = False
        self.startup = None if self.trial.borrowed else time.monotonic() - began
        if not self.setting_up:
            self._watch_cluster()
        return self.client

    def _watch_cluster(self) -> None:
        from gpuscale.capture.probes.cuda import wait_for_device
        from gpuscale.capture.probes.nvtx_ranges import Ranges
        from gpuscale.capture.recording.dask_report import DaskReport

        trial, client = self.trial, self.client
        self._allow(trial.timeout, timed_out("trial", trial.timeout))
        self._tick(PROGRESS_SECONDS, PROGRESS_SECONDS)
        ranges = Ranges(wanted=trial.request.device == "gpu")
        self.on_cluster.enter_context(ranges.around(self.orders.label))
        if trial.mode == "recorded":
            self.recording.attach(client, self.workers, trial.request.spec.cluster.existing)
            if recorder := self.recording.recorder:
                self.on_cluster.callback(recorder.wait_for_kernels)
                recorder.on_stuck = lambda reason: self._allow(0, reason)
            return
        self.recording.problem = "It was not to be recorded."
        if trial.mode == "unsynced":
            self.on_cluster.callback(client.run, wait_for_device, workers=self.workers)
        else:
            self.report = DaskReport(self.folder / "report.html", client)
            self.on_cluster.enter_context(self.report)

    def pass_on(self, spawns: bool) -> None:
        from gpuscale.run.scripts.inheritance import inheritance

        if self.trial.request.spec.cluster.local:
            packages = self.orders.program.packages
            now = os.environ | self.worker_variables
            self.client.register_plugin(inheritance(self.environment, now, packages, spawns))
            if not (self.setting_up or self.recording.watch.sent):
                self._allow(self.trial.timeout, timed_out("trial", self.trial.timeout))

    def may_restart(self) -> bool:
        if not (recorder := self.recording.recorder):
            return not self.trial.borrowed
        if not (self.recording.watch.sent or recorder.raw.client_runs):
            return False  # The workers have done nothing for the script yet.
        if self.trial.borrowed:
            self.failure = CANNOT_RESTART, None
            raise GpuscaleError(CANNOT_RESTART)
        recorder.workers = recorder.raw.chosen = None  # The new workers count in their place.
        return True

    def stop(self) -> None:
        if not self.recording.ended and self.deadline < time.monotonic() + CLOSING_SECONDS:
            self._allow(CLOSING_SECONDS, timed_out("trial", self.trial.timeout))
        with contextlib.suppress(Exception):  # The cluster may be gone.
            self.on_cluster.close()
        super().stop()

    def _close(self) -> None:
        if os.getpid() == self.pid and self.adoption:
            self.stop()
            self.adoption.remove()
            self.cluster.close()

    def ending(self, early: bool = False) -> Ending:
        ending, adoption = super().ending(early), self.adoption
        unsynced = self.client and self.trial.mode == "unsynced"
        events = self.recording.watch.events() if unsynced else None
        if adoption and adoption.made == {"cluster"}:
            ending = ending._replace(recorded=Recorded(problem=NEVER_CONNECTS))
        findings = adoption.findings() if adoption else ()
        report = (self.report.html, self.report.problem) if self.report else (None, None)
        return ending._replace(
            trial=TrialEnding(findings, self.failure, self.startup, events, *report)
        )

    def _await_cut(self) -> None:
        """Before the driver ends this process, it asks where the job is and what has run."""
        while not (self.folder / CUT).exists():
            time.sleep(POLL_SECONDS)
        leave(self.folder, WHERE, whereabouts(self.client))
        leave(self.folder, ENDING, self.ending(early=True))
