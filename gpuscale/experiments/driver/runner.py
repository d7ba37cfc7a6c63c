"""Inside the driver process: one cluster at a time, and the trials on it."""

import contextlib
import copy
import gc
import sys
import threading
import time
import traceback
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask
import dask.dataframe
import distributed.dashboard.scheduler  # noqa: F401  # Now, so that no start-up time includes it.
from distributed import KilledWorker

from gpuscale.clusters.connect import connect
from gpuscale.clusters.foreign import fixed_size
from gpuscale.clusters.request import ClusterRequest
from gpuscale.experiments.driver.dask_report import DaskReport
from gpuscale.experiments.driver.messages import ClusterFacts, Outcome, TrialRequest
from gpuscale.model.codes import Code
from gpuscale.model.errors import GpuscaleError
from gpuscale.model.run import Answer
from gpuscale.model.trace import Trace
from gpuscale.probes.cuda import gpu_state, wait_for_device
from gpuscale.probes.dask_internals import clusters_here, forget_plans, keys_held, release_futures
from gpuscale.probes.frame_guard import FrameGuard
from gpuscale.probes.modules import JobModules, SchedulerJobModules
from gpuscale.probes.nvtx_ranges import Ranges
from gpuscale.probes.page_cache import evict
from gpuscale.recording.neighbours import Neighbours
from gpuscale.recording.recorder import Recorder
from gpuscale.workloads.jobs import Job, load_job, parameters_of, user_traceback
from gpuscale.workloads.results import finish, summarise

RELEASE_SECONDS = 30
GPU_BACKENDS = {"dataframe.backend": "cudf", "array.backend": "cupy"}
_SPOILED = (Code.WORKER_DIED, Code.RECOMPUTED)
OWN_CLUSTER = (
    "The job started a cluster of its own, and that would be timed too. Remove its Client(...) "
    "or LocalCluster(...); name `client` as an argument if it needs one."
)


class TrialRunner:
    def __init__(self, scratch: Path, answer_early: Callable[[Outcome], None]) -> None:
        self.scratch, self.answer_early = scratch, answer_early
        self.stack = contextlib.ExitStack()
        self.functions: dict[Job, Callable[..., Any]] = {}
        self.request: ClusterRequest | None = None
        self.client: Any = None
        self.workers: list[str] = []
        self.frozen = False

    def load(self, job: Job) -> dict[str, bool]:
        """Import a job, and return whether each of its parameters is required."""
        if job not in self.functions:
            self.functions[job] = load_job(job)
        return parameters_of(self.functions[job])

    def imported(self, names: list[str]) -> set[str]:
        """Which of these modules the jobs loaded so far have brought in."""
        return sys.modules.keys() & names

    def reference_answer(self, trial: TrialRequest) -> Answer:
        """A built-in's answer from pandas and NumPy in this process, with no cluster."""
        self.load(trial.job)
        with dask.config.set({"scheduler": "threads", "dataframe.shuffle.method": "tasks"}):
            return summarise(self.functions[trial.job](**trial.arguments))

    def start(self, request: ClusterRequest, job: Job | None = None) -> tuple[float | None, str]:
        """Returns the seconds that the cluster took to start, and its dashboard's link.

        A cluster that has not been stopped serves this job too, and took no time.
        """
        if job:
            self.load(job)
        seconds = None
        if not self.workers:
            began = time.monotonic()
            self.request = request
            self.client, self.workers = self.stack.enter_context(connect(request, self.scratch))
            seconds = time.monotonic() - began
        if job and job.root:
            # Only now may workers see the job: each has its own GPU before any import of cuDF.
            self._install(job, request.spec.cluster.local)
        if not self.frozen:  # Collections between trials need not walk all of Dask and pandas.
            gc.freeze()
            self.frozen = True
        return seconds, self.client.dashboard_link

    def _install(self, job: Job, local: bool) -> None:
        root, name = str(job.root), f"gpuscale-job-{uuid.uuid4().hex}"
        sources = None if local else {file: Path(root, file).read_bytes() for file in job.files}
        modules = JobModules(name, root, sources)
        if not local:
            self.client.register_plugin(SchedulerJobModules(modules, self.client.id), name=name)
        self.client.register_plugin(modules, name=name)

    def stop(self) -> None:
        self.workers = []
        self.stack.close()

    def abandon(self) -> None:
        """Before the process is killed: give back what killing it would not."""
        if self.request and not self.request.spec.cluster.local:
            self.stop()

    def survey(self, request: ClusterRequest) -> ClusterFacts:
        with connect(request, self.scratch) as (client, _):
            states = client.run(gpu_state)
            fixed = request.spec.cluster.existing or fixed_size(client.cluster)
        contexts, drivers, stand_ins = zip(*states.values(), strict=True)
        return ClusterFacts(
            most_workers=len(states) if fixed else None,
            gpu_workers=all(contexts),
            cuda_drivers=all(drivers),
            stand_in=any(stand_ins),
            protocol="ucx" if next(iter(states)).startswith("ucx") else "tcp",
        )

    def trial(self, trial: TrialRequest) -> Outcome:
        self._reset(trial)
        assert self.request is not None
        settings = {"dataframe.shuffle.method": trial.shuffle}
        if trial.job.builtin and self.request.device == "gpu":
            settings |= GPU_BACKENDS
        alarm = threading.Timer(trial.timeout, self._time_out, (trial, threading.get_ident()))
        alarm.daemon = True
        recorder = Recorder(self.client, self.workers, trial.label)
        report = DaskReport(self.scratch / "report.html")
        watchers: dict[str, Any] = {
            "recorded": recorder,
            "unsynced": contextlib.nullcontext(),
            "dask_report": report,
        }
        arguments = copy.deepcopy(trial.arguments)
        arguments |= {"client": self.client} if trial.wants_client else {}
        neighbours = Neighbours() if self.request.spec.cluster.local else None
        clusters = clusters_here()
        ranges = Ranges(wanted=self.request.device == "gpu")
        try:
            with dask.config.set(settings), ranges.around(trial.label), watchers[trial.mode]:
                alarm.start()
                began = time.monotonic()
                result = finish(self.client, self.functions[trial.job](**arguments))
                if trial.mode == "unsynced":
                    self.client.run(wait_for_device, workers=self.workers)
                seconds = time.monotonic() - began
                alarm.cancel()
        except BaseException as error:
            return _failure(error, recorder.trace)
        finally:
            alarm.cancel()
        if clusters_here() - clusters:
            return Outcome("failed", OWN_CLUSTER)
        if trial.mode == "dask_report":
            return Outcome(reason=report.problem, dask_report=report.html)
        if recorder.trace is None:
            return Outcome(seconds=seconds)
        trace = recorder.trace.noting(neighbours.findings() if neighbours else ())
        return replace(_judged(trace), answer=summarise(result))

    def _reset(self, trial: TrialRequest) -> None:
        """Leave nothing of the last trial for this one to reuse."""
        forget_plans()
        gc.collect()
        if self.request and not self.request.spec.cluster.existing:
            for name in self.client.list_datasets():
                self.client.unpublish_dataset(name)
        release_futures(self.client)
        deadline = time.monotonic() + RELEASE_SECONDS
        while self.client.run_on_scheduler(keys_held, self.client.id):
            if time.monotonic() > deadline:
                raise GpuscaleError("Tasks of the last trial are still on the cluster.")
            time.sleep(0.01)
        if trial.evict:
            self.client.run(evict, list(trial.evict), workers=self.workers)

    def _time_out(self, trial: TrialRequest, thread: int) -> None:
        """Answer for the stuck main thread, with where the job and its tasks are."""
        with FrameGuard.install():
            frames = traceback.extract_stack(sys._current_frames()[thread])
        entered = max(i for i, frame in enumerate(frames) if frame.filename == __file__)
        where = "The job was at:\n" + "".join(traceback.format_list(frames[entered + 1 :]))
        with contextlib.suppress(Exception):
            stacks = self.client.sync(self.client.scheduler.call_stack, callback_timeout=3)
            for key, stack in [pair for each in stacks.values() for pair in each.items()][:3]:
                where += f"The task {key} was at:\n" + "".join(stack[-6:])
        reason = f"The trial was still running after the timeout of {trial.timeout:g} s."
        self.answer_early(Outcome("timeout", reason, where))


def _spoiled(trace: Trace | None) -> str | None:
    findings = trace.info.findings if trace else ()
    return next((str(each) for each in findings if each.code in _SPOILED), None)


def _judged(trace: Trace) -> Outcome:
    reason = _spoiled(trace)
    if not (trace.finished.any() or trace.works_through_client_run or reason):
        reason = (
            "The job ran no task on the cluster. Return Dask collections or futures, or compute "
            "with `client`; start no cluster of your own, and keep no results between calls."
        )
    return Outcome("failed" if reason else "ok", reason, seconds=trace.seconds, trace=trace)


def _failure(error: BaseException, trace: Trace | None) -> Outcome:
    reason = f"{type(error).__name__}: {error}"[:500]
    if isinstance(error, KilledWorker):
        reason = f"A worker died while it ran {error.task}."
    return Outcome("failed", f"{reason} {_spoiled(trace) or ''}".strip(), user_traceback(error))
