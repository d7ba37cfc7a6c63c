"""A job as a batch script for Slurm, or as a DaskJob for the Dask operator on Kubernetes."""

import io
import math
import re
import shlex
import textwrap
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString, SingleQuotedScalarString

from gpuscale.capacity.job_files.job import Submission
from gpuscale.core.words import printable
from gpuscale.run.clusters import loopback

CORES_PER_GPU = 2
"""One for a worker's tasks, and one for its event loop, the scheduler and the client."""
JOIN_SECONDS, PULL_SECONDS = 300, 1800
"""How long workers get to join; and pods, which may first need a machine and an image."""
COMM_PORT = 8786
READ_ADDRESS = "import json, sys; print(json.load(open(sys.argv[1]))['address'])"


def _comments(job: Submission) -> str:
    """On one line first, so that no text of the user's can begin a line, or a directive."""
    flat = (" ".join(printable(text).split()) for text in job.comments)
    return "".join(f"# {line}\n" for text in flat for line in textwrap.wrap(text, 98))


def _cores(job: Submission) -> int:
    return job.per_machine * (job.threads + (CORES_PER_GPU - 1) * job.on_gpus)


def _protocol(job: Submission) -> list[str]:
    return ["--protocol", job.protocol] * (job.protocol != "tcp")


def _exports(variables: dict[str, str]) -> Iterator[str]:
    return (f"export {name}={shlex.quote(value)}" for name, value in variables.items())


def _worker(job: Submission) -> list[str]:
    """One command starts all the workers of a machine. Dask-CUDA starts one for each GPU it sees."""
    words = ["dask", "cuda", "worker"] if job.on_gpus else ["dask", "worker"]
    words += [] if job.on_gpus else ["--nworkers", str(job.per_machine)]
    words += ["--memory-limit", str(job.worker_memory_bytes)] * bool(job.worker_memory_bytes)
    return [*words, "--nthreads", str(job.threads), *_protocol(job), *job.worker_flags]


def _waiting(job: Submission, seconds: int) -> str:
    wait = f"Client().wait_for_workers({job.workers}, timeout={seconds})"
    return f"python -c 'from distributed import Client; {wait}'"


def _slurm_cluster(job: Submission) -> Iterator[str]:
    """On one machine nothing listens beyond loopback."""
    local = ["--host", "127.0.0.1"] * (job.machines == 1)
    scheduler = ["dask", "scheduler", *local, *_protocol(job), "--port", "0"]
    if local and job.protocol == "ucx" and not job.expose_ucx:
        yield "# UCX listens on every interface, whatever the host. gpuscale keeps it on loopback."
        preloads = (f"DASK_DISTRIBUTED__{each}__PRELOAD" for each in ("SCHEDULER", "NANNY"))
        yield from _exports(loopback.VARIABLES | dict.fromkeys(preloads, repr([loopback.PRELOAD])))
        local += ["--preload", loopback.PRELOAD]
    quiet = "--dashboard-address 127.0.0.1:0"
    yield "# The command finds this cluster with a bare Client(). Slurm ends it with the job."
    yield 'contact="$PWD/dask-scheduler-$SLURM_JOB_ID.json"'
    yield "trap 'rm -f \"$contact\"' EXIT"
    yield f'{shlex.join(scheduler)} {quiet} --scheduler-file "$contact" &'
    yield 'until [ -s "$contact" ]; do kill -0 $!; sleep 1; done'
    yield f'DASK_SCHEDULER_ADDRESS=$(python -c "{READ_ADDRESS}" "$contact")'
    yield "export DASK_SCHEDULER_ADDRESS"
    yield f'srun -c {_cores(job)} {shlex.join([*_worker(job), *local])} {quiet} "$DASK_SCHEDULER_ADDRESS" &'
    yield _waiting(job, JOIN_SECONDS)


def slurm_script(job: Submission) -> str:
    days, minutes = divmod(job.seconds // 60, 1440)
    options = [f"job-name={job.name}", f"nodes={job.machines}", "ntasks-per-node=1"]
    options += [f"cpus-per-task={_cores(job)}", *[f"gres=gpu:{job.per_machine}"] * job.on_gpus]
    if (
        job.worker_memory_bytes
    ):  # And as much again as one worker has, for the scheduler and client.
        options.append(f"mem={math.ceil((job.per_machine + 1) * job.worker_memory_bytes / 2**20)}M")
    options.append(f"time={days}-{minutes // 60:02}:{minutes % 60:02}:00")
    directives = "".join(f"#SBATCH --{option}\n" for option in options)
    hint = "# Submit it with sbatch, from an environment that has the job's libraries. Add your\n"
    hint += "# --partition or --constraint for the kind of machine that was measured.\n"
    steps = [
        "set -euo pipefail",
        *_exports(job.environment),
        *(_slurm_cluster(job) if job.cluster == "file" else ()),
        job.command,
    ]
    return f"#!/bin/bash\n{directives}{_comments(job)}{hint}" + "\n".join(steps) + "\n"


def _text(word: str) -> str:
    """Kubernetes reads YAML 1.1, in which more words are numbers or switches, and expands $(NAME)."""
    word = re.sub(r"\$(?=[$(])", "$$", word)
    several_lines = "\n" in word and printable(word) == word
    return LiteralScalarString(word) if several_lines else SingleQuotedScalarString(word)


def _pod(
    job: Submission, name: str, command: list[str], gpus: int = 1, **container: Any
) -> dict[str, Any]:
    """The scheduler and the client need a GPU too: both hold the graph's cuDF and CuPy objects."""
    variables = dict(job.environment)
    if job.protocol != "tcp" and name != "scheduler":  # The operator's own address is for TCP.
        variables["DASK_SCHEDULER_ADDRESS"] = f"{job.protocol}://{job.name}-scheduler:{COMM_PORT}"
    if variables:
        container["env"] = [{"name": _text(k), "value": _text(v)} for k, v in variables.items()]
    if job.on_gpus:
        container.setdefault("resources", {})["limits"] = {"nvidia.com/gpu": str(gpus)}
    image, words = SingleQuotedScalarString(job.image), list(map(_text, command))
    return {"containers": [{"name": name, "image": image, "args": words, **container}]}


def dask_job(job: Submission) -> str:
    """A machine's workers share one pod, so that NVLink can join them."""
    ports = {"tcp-comm": COMM_PORT, "http-dashboard": 8787}
    scheduler = _pod(
        job,
        "scheduler",
        ["dask", "scheduler", *_protocol(job), "--port", str(COMM_PORT)],
        ports=[{"name": name, "containerPort": n, "protocol": "TCP"} for name, n in ports.items()],
        readinessProbe={"httpGet": {"port": "http-dashboard", "path": "/health"}},
    )
    service = {
        "type": "ClusterIP",
        "selector": {"dask.org/cluster-name": job.name, "dask.org/component": "scheduler"},
        "ports": [
            {"name": name, "protocol": "TCP", "port": n, "targetPort": name}
            for name, n in ports.items()
        ],
    }
    requests = {"cpu": str(_cores(job))}
    if job.worker_memory_bytes:
        requests["memory"] = str(job.per_machine * job.worker_memory_bytes)
    worker = _pod(job, "worker", _worker(job), job.per_machine, resources={"requests": requests})
    if job.instance:
        kind = SingleQuotedScalarString(job.instance)
        worker["nodeSelector"] = {"node.kubernetes.io/instance-type": kind}
    script = f"set -e\n{_waiting(job, PULL_SECONDS)}\n{job.command}\n"
    limits = {"restartPolicy": "Never", "activeDeadlineSeconds": job.seconds + PULL_SECONDS}
    cluster = {
        "scheduler": {"spec": scheduler, "service": service},
        "worker": {"replicas": job.machines, "spec": worker},
    }
    document = {
        "apiVersion": "kubernetes.dask.org/v1",
        "kind": "DaskJob",
        "metadata": {"name": job.name},
        "spec": {
            "job": {"spec": _pod(job, "job", ["sh", "-c", script]) | limits},
            "cluster": {"spec": cluster},
        },
    }
    writer, text = YAML(), io.StringIO()
    writer.width = 10_000
    writer.dump(document, text)
    return _comments(job) + text.getvalue()


WRITERS = {"slurm": slurm_script, "kubernetes": dask_job}
