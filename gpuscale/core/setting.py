"""The settings that a remedy can name, and that `tune` can therefore apply."""

from gpuscale.core.base import Term


class Setting(Term):
    """Each is a config key, or else a parameter that a job may take."""

    SHUFFLE = "shuffle", "How dataframes are shuffled: `p2p` or `tasks`."
    TRANSPORT = "transport", "What carries data between workers: `tcp`, `ucx` or `nvlink`."
    THREADS = "threads", "The threads of each worker."
    MEMORY_LIMIT = "memory_limit", "The host memory of each worker."
    DEVICE_MEMORY_LIMIT = "gpu.device_memory_limit", "The GPU memory at which Dask-CUDA spills."
    CUDF_SPILL = "gpu.cudf_spill", "Whether cuDF spills its own buffers."
    PARTITION_SIZE = "partition_size", "A job's parameter: the size of the partitions it reads."
    FILES_PER_PARTITION = "files_per_partition", "A job's parameter: the files in a partition."
    SPLIT_OUT = "split_out", "A job's parameter: the partitions of an aggregation's result."
