"""Stores one recording as an ordinary run, with one worker count and one trial."""

import contextlib
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuscale.analysis.evidence import Evidence
from gpuscale.core.codes import Code
from gpuscale.core.finding import STAND_IN, Finding
from gpuscale.core.run import REASON_CHARACTERS, PointPlan, RunInfo, SeriesPlan, StoredRun, Trial
from gpuscale.core.spec import MAX_WORKERS, Spec
from gpuscale.core.trace import Trace
from gpuscale.privacy.hidden import without_secrets
from gpuscale.privacy.secrets import Secrets
from gpuscale.privacy.trace_secrets import redact_trace
from gpuscale.run.preflight import machine
from gpuscale.run.store.checkout import commit_of
from gpuscale.run.store.logs import keep_packages
from gpuscale.run.store.runs import RunWriter, open_run
from gpuscale.run.sweep.plan import now

ELSEWHERE = Finding(
    code=Code.FOREIGN_CLUSTER,
    message="The workers ran on other hosts: the hardware and versions shown are the client's.",
)


def _info(
    trace: Trace, name: str, digest: str | None, shuffle: str, settings: Mapping[str, Any]
) -> RunInfo:
    workers, hardware, device = trace.info.workers, machine.hardware(), Evidence(trace).device
    transport = "ucx" if workers[0].speaks_ucx else "tcp"
    stand_in = device == "gpu" and any(worker.stand_in for worker in workers)
    seen = {
        "workers": min(trace.worker_count, MAX_WORKERS),
        "threads": min(workers[0].threads, 1024),
        "memory_limit": workers[0].memory_limit or None,
        "device": device,
        "transport": transport,
        "repeats": 1,
        "warmup": 0,
        "rounds": 1,
    }
    devices = tuple(worker.gpu_uuid for worker in workers if worker.gpu_uuid)
    series = SeriesPlan(
        workload=name,
        builtin=False,
        job_digest=digest,
        device=device,
        stand_in=stand_in,
        transport=transport,
        shuffle=shuffle,
        points=(PointPlan(workers=trace.worker_count, devices=devices),),
    )
    elsewhere = any(worker.host not in (None, hardware.host) for worker in workers)
    stored, hidden = without_secrets(Spec.model_validate(seen | dict(settings)))
    return RunInfo(
        spec=stored,
        spec_digest="",
        hidden=hidden | machine.hidden_variables(),
        command=shlex.join(Secrets.here(sys.argv).redact(sys.argv)),
        created=now(),
        versions=machine.versions(),
        environment=machine.environment(),
        hardware=hardware,
        series=(series,),
        findings=(STAND_IN,) * stand_in + (ELSEWHERE,) * elsewhere,
        commit=commit_of(settings.get("script")),
        once=True,
    )


def store_once(
    folder: Path,
    trace: Trace,
    name: str,
    *,
    digest: str | None = None,
    shuffle: str = "p2p",
    failure: tuple[str, str | None] | None = None,
    facts: Mapping[str, Any] | None = None,
    **settings: Any,
) -> StoredRun:
    """`failure` is a reason and a traceback. A partial trace without one was interrupted.

    `facts` are further fields of the trial.
    """
    if trace.faults and not failure:
        failure = " ".join(map(str, trace.faults)), None
    secrets = Secrets.here(sys.argv, settings.get("script_args"))
    reason, traceback = secrets.redact(failure or (None, None))
    trace = redact_trace(trace, secrets)
    trial = Trial(
        series=0,
        workers=trace.worker_count,
        round=0,
        kind="interrupted" if trace.partial and not failure else "timed",
        first=True,
        status="failed" if failure else "ok",
        reason=reason and reason[:REASON_CHARACTERS],
        traceback=traceback,
        finished=now(),
        seconds=None if trace.partial else trace.seconds,
        startup_seconds=trace.info.left_out.get("cluster") or None,
        partial=trace.partial,
        faults=trace.faults,
        **({} if failure or trace.partial else facts or {}),
    )
    with contextlib.closing(RunWriter(folder)) as writer:
        writer.begin(_info(trace, name, digest, shuffle, settings))
        writer.add(trial, trace)
    keep_packages(folder)
    return open_run(folder)
