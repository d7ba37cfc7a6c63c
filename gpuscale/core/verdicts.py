"""The words in which a result concludes. A verdict is one of these, or the name of a class."""

from gpuscale.core.base import Term


class Verdict(Term):
    NONE = "none", "it scales well"
    MIXED = "mixed", "two causes share the loss"
    UNKNOWN = "unknown", "the cause is not known"


class Bottleneck(Term):
    """Where the largest part of one run's time goes, useful work included."""

    KERNEL = "kernel", "GPU kernels"
    CPU = "cpu", "computing on CPU cores, or waiting for one"
    BLOCKED = "blocked", "tasks that sleep, or wait for a lock or a service"
    HOST_DEVICE = "host_device", "copies between host and device"
    STORAGE = "storage", "reading and writing"
    NETWORK = "network", "moving data between processes"
    SCHEDULER = "scheduler", "scheduling, such as threads with no task to run"
    MEMORY = "memory", "spilling, or allocating"
    UNKNOWN = "unknown", "something that the evidence does not cover"
