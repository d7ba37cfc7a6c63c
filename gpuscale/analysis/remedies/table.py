"""The files of this folder that hold rules. Of two similar promises, the earlier topic wins."""

TOPICS = (
    "small_files",
    "reading",
    "network",
    "serialization",
    "partitions",
    "serial",
    "placement",
    "overhead",
    "memory",
    "contention",
)
