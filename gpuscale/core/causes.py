"""The classes of the account, and the named causes in each. A member's value is its name in JSON."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Self, TypeVar

Name = TypeVar("Name", bound=str)

GOOD_EFFICIENCY = 0.8
"""At or above this, the verdict is `none`. It is the usual line for acceptable scaling."""


class Kind(StrEnum):
    """A class of the account. The colours are Okabe and Ito's colour-blind-safe set, and two greys."""

    label: str
    short_label: str
    color: str

    def __new__(cls, value: str, label: str = "", short_label: str = "", color: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.label, member.short_label, member.color = label, short_label, color
        return member

    USEFUL = "useful", "useful", "useful", "#b4bac2"
    IO = "io", "I/O", "I/O", "#E69F00"
    COMMUNICATION = "communication", "communication", "comm", "#0072B2"
    SCHEDULING = "scheduling", "scheduling", "sched", "#009E73"
    MEMORY = "memory", "memory", "memory", "#CC79A7"
    CONTENTION = "contention", "contention", "contend", "#D55E00"
    UNEXPLAINED = "unexplained", "unexplained", "unexpl", "#666666"


class Cause(StrEnum):
    """What a slot-second went to: its class, and a phrase that completes "time lost to"."""

    kind: Kind
    phrase: str

    def __new__(cls, value: str, kind: Kind = Kind.UNEXPLAINED, phrase: str = "") -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.kind, member.phrase = kind, phrase
        return member

    COMPUTE = "compute", Kind.USEFUL, "computing"
    KERNEL = "kernel", Kind.USEFUL, "running kernels"
    DEVICE_COPY = "device_copy", Kind.USEFUL, "copying and filling within the GPU's memory"
    STORAGE = "storage", Kind.IO, "waiting for storage"
    DECODE = "decode", Kind.IO, "decoding or encoding files"
    LISTING = "listing", Kind.IO, "listing and reading files on the client"
    TRANSFER = "transfer", Kind.COMMUNICATION, "waiting for inputs in flight"
    SERIALIZATION = "serialization", Kind.COMMUNICATION, "packing and unpacking shuffle data"
    SHUFFLE = "shuffle", Kind.COMMUNICATION, "waiting in a P2P shuffle"
    GATHER = "gather", Kind.COMMUNICATION, "moving data to or from the client"
    COLLECTIVE = "collective", Kind.COMMUNICATION, "exchanging data inside a collective"
    HOST_DEVICE = "host_device", Kind.COMMUNICATION, "copying between host and device"
    STARVED = "starved", Kind.SCHEDULING, "host code in a task while the GPU is idle"
    LAUNCH = "launch", Kind.SCHEDULING, "launching tiny kernels"
    COMPILATION = "compilation", Kind.SCHEDULING, "compiling and loading kernels"
    DISPATCH = "dispatch", Kind.SCHEDULING, "gaps between tasks"
    IMBALANCE = "imbalance", Kind.SCHEDULING, "waiting for a worker that has more work"
    GRAPH = "graph", Kind.SCHEDULING, "building and sending the graph"
    STRAGGLER = "straggler", Kind.SCHEDULING, "waiting for stragglers"
    FEW_PARTITIONS = "few_partitions", Kind.SCHEDULING, "a shortage of partitions"
    SERIAL = "serial", Kind.SCHEDULING, "serial stages"
    SETUP = "setup", Kind.SCHEDULING, "set-up in each worker's first task"
    GRAPH_GROWTH = "graph_growth", Kind.SCHEDULING, "extra tasks in a graph that grew"
    SPILL = "spill", Kind.MEMORY, "spilling and unspilling"
    PAUSED = "paused", Kind.MEMORY, "workers paused at their memory limit"
    ALLOCATION = "allocation", Kind.MEMORY, "allocating and freeing memory through CUDA"
    CORE_WAIT = "core_wait", Kind.CONTENTION, "waiting for a CPU core"
    OTHER_CLIENTS = "other_clients", Kind.CONTENTION, "waiting behind other clients' tasks"
    SLOWDOWN = "slowdown", Kind.CONTENTION, "the same tasks computing for longer"
    UNEXPLAINED = "unexplained", Kind.UNEXPLAINED, "time that the evidence does not cover"

    @property
    def removable(self) -> bool:
        """Whether a change to the job or the cluster could win its time back."""
        return self.kind not in (Kind.USEFUL, Kind.UNEXPLAINED)


class GpuActivity(StrEnum):
    """What a second of a GPU goes to. Where its records overlap, the earliest of these counts."""

    KERNEL = "kernel"
    COMMUNICATION = "communication"
    COPY = "copy"
    IDLE = "idle"


ON_DEVICE = (Cause.KERNEL, Cause.DEVICE_COPY)
"""A GPU's useful work."""
ON_HOST = (Cause.COMPUTE, Cause.STARVED, Cause.LAUNCH, Cause.COMPILATION)
"""What a task's thread computes, whether or not a GPU waits for it."""
CLASSES = tuple(Kind)
LOSS_CLASSES = tuple(kind for kind in Kind if kind != Kind.USEFUL)

# By the names that results hold, which are plain strings.
CAUSES: dict[str, Cause] = {cause.value: cause for cause in Cause}
LABELS: dict[str, str] = {kind.value: kind.label for kind in Kind}
SHORT_LABELS: dict[str, str] = {kind.value: kind.short_label for kind in Kind}


def class_named(text: str) -> str:
    """The class that a table labels so; any other text in lower case."""
    names = {kind.short_label.lower(): kind.value for kind in Kind}
    return names.get(text.lower(), text.lower())


def causes_of(name: str) -> frozenset[Cause]:
    """The causes in a class, or the one cause of that name."""
    return frozenset(cause for cause in Cause if name in (cause, cause.kind))


def by_class(seconds: Mapping[Name, float], classes: Iterable[Kind] = CLASSES) -> dict[str, float]:
    """Sum seconds by cause into seconds by class."""
    return {
        kind.value: float(sum(s for cause, s in seconds.items() if CAUSES[cause].kind == kind))
        for kind in classes
    }
