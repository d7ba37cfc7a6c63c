"""A job to submit, in terms that Slurm and Kubernetes share."""

from typing import Literal

from gpuscale.core.base import Record

GPUS_OF_A_MACHINE = 8


class Submission(Record):
    name: str
    comments: tuple[str, ...]
    workers: int
    threads: int = 1
    on_gpus: bool
    instance: str | None = None
    seconds: int
    """The time limit."""
    worker_memory_bytes: int | None = None
    protocol: Literal["tcp", "ucx"] = "tcp"
    worker_flags: tuple[str, ...] = ()
    expose_ucx: bool = False
    """These three are for a cluster that the file starts."""
    environment: dict[str, str]
    """Of all the job's processes."""
    cluster: Literal["file", "sweep", "script"]
    """Who starts the cluster: the job file, `gpuscale sweep`, or the user's script."""
    command: str
    """A line for the shell."""
    image: str

    @property
    def per_machine(self) -> int:
        """The most workers, up to a machine's GPUs, into which all divide evenly."""
        if not self.on_gpus or self.cluster != "file" or self.instance:
            return self.workers
        return max(n for n in range(1, GPUS_OF_A_MACHINE + 1) if self.workers % n == 0)

    @property
    def machines(self) -> int:
        return self.workers // self.per_machine
