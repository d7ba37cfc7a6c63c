"""What the replay knows of a job: its graph, what each task needs, and the limits seen."""

from dataclasses import dataclass

from gpuscale.analysis.evidence.stages import SmallInts
from gpuscale.analysis.replay.links import Link
from gpuscale.core.causes import Cause
from gpuscale.core.intervals import Floats, Ints


@dataclass(frozen=True, eq=False)
class ReplayModel:
    """Arrays are per task, in the order in which the tasks started. Times are unqueued seconds."""

    workers: int
    threads: int
    inputs: list[list[int]]
    epoch: SmallInts
    release: Floats
    """Seconds of client work between the start of its epoch and the task's submission."""
    home: Ints
    """The worker of a pinned task, else -1."""
    rank: Ints
    """For pinned tasks whose group covered all workers, the place in that group, else -1."""
    nbytes: Floats
    splittable: dict[Cause, Ints]
    """By cause, the tasks that removing it would spread over all slots."""
    cpu: Floats
    decode: Floats
    packing: Floats
    storage: Floats
    blocked: Floats
    """Neither on a core nor in storage: kernels, sleeps, locks."""
    shuffle: Floats
    """Seconds of the link that a P2P shuffle needed."""
    spill: Floats
    weight: Floats
    """How much of Dask's cost for one task it bears."""
    useful: Floats
    """Of `cpu` and `blocked`, the share that is the task's computing and its kernels."""
    setup_of: Ints
    """The place in `setups` of what a worker must have done before this task, or -1."""
    setups: list[tuple[float, float]]
    """Seconds on a core, and off it, that each worker pays once."""
    shares: dict[Cause, Floats]
    """Of `cpu` and `blocked`, the share of each cause that is not simulated apart."""
    client: dict[Cause, float]
    queued: dict[str, float]
    """For `storage` and `blocked`, the seconds measured, where they grew over the baseline's."""
    capacity: dict[str, float]
    """For the same two, how many tasks are served at full speed at once."""
    link: Link
    cores: float
    gap: float
    """Seconds between two tasks in a slot."""
    worker_cpu: float
    scheduler_cpu: float
