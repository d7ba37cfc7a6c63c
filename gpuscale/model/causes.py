"""The classes of the account, and the named causes in each."""

from typing import NamedTuple

LOSS_CLASSES = ("io", "communication", "scheduling", "memory", "contention", "unexplained")
CLASSES = ("useful", *LOSS_CLASSES)

GOOD_EFFICIENCY = 0.8
"""At or above this, the verdict is `none`."""


class Cause(NamedTuple):
    kind: str
    phrase: str


CAUSES = {
    "compute": Cause("useful", "computing"),
    "kernel": Cause("useful", "waiting for the task's own kernels"),
    "host_device": Cause("useful", "copying between host and device"),
    "storage": Cause("io", "waiting for storage"),
    "decode": Cause("io", "decoding or encoding files"),
    "listing": Cause("io", "listing and reading files on the client"),
    "transfer": Cause("communication", "waiting for inputs in flight"),
    "serialization": Cause("communication", "packing and unpacking shuffle data"),
    "shuffle": Cause("communication", "waiting in a P2P shuffle"),
    "gather": Cause("communication", "moving data to or from the client"),
    "dispatch": Cause("scheduling", "gaps between tasks"),
    "imbalance": Cause("scheduling", "tasks queued on a busy worker while others idled"),
    "graph": Cause("scheduling", "building and sending the graph"),
    "straggler": Cause("scheduling", "waiting for stragglers"),
    "few_partitions": Cause("scheduling", "a shortage of partitions"),
    "serial": Cause("scheduling", "serial stages"),
    "graph_growth": Cause("scheduling", "extra tasks in a graph that grew"),
    "spill": Cause("memory", "spilling and unspilling"),
    "paused": Cause("memory", "workers paused at their memory limit"),
    "core_wait": Cause("contention", "waiting for a CPU core"),
    "slowdown": Cause("contention", "the same tasks computing for longer"),
    "unexplained": Cause("unexplained", "time that the evidence does not cover"),
}

LABELS = {name: name for name in CLASSES} | {"io": "I/O"}
SHORT_LABELS = LABELS | {
    "communication": "comm",
    "scheduling": "sched",
    "contention": "contend",
    "unexplained": "unexpl",
}


def class_named(text: str) -> str:
    """The class that a table labels so; any other text in lower case."""
    names = {label.lower(): name for name, label in SHORT_LABELS.items()}
    return names.get(text.lower(), text.lower())


def causes_of(name: str) -> frozenset[str]:
    """The causes in a class, or the one cause of that name."""
    return frozenset(cause for cause, info in CAUSES.items() if name in (cause, info.kind))


def by_class(seconds: dict[str, float], classes: tuple[str, ...] = CLASSES) -> dict[str, float]:
    """Sum seconds by cause into seconds by class."""
    return {
        kind: float(sum(value for cause, value in seconds.items() if CAUSES[cause].kind == kind))
        for kind in classes
    }
