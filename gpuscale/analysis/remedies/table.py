"""The files of this folder that hold rules. Of two remedies that promise the same, the earlier wins."""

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
