"""The codes of findings. docs/names.md is made from them."""

from gpuscale.core.base import Term


class Code(Term):
    """A stored run may hold others, written by a later gpuscale, so `Finding.code` is a string."""

    # How a worker count was measured.
    ONE_REPEAT = "one_repeat", "One repeat cannot show how noisy the machine is."
    NOISY = "noisy", "The repeats differ by more than 25%."
    SHORT = "short", "The run took under 0.25 s, so fixed costs outweigh the work."
    COLD_START = "cold_start", "The first run on a cluster takes more than twice the warm time."
    NO_WARMUP = (
        "no_warmup",
        "There was no warm-up, so the first trial on each cluster was timed cold.",
    )
    OVERSUBSCRIBED = (
        "oversubscribed",
        "There are more threads than cores, so the worker count shows the machine's limit.",
    )
    BUSY_MACHINE = (
        "busy_machine",
        "Other processes took over a fifth of the cores' time, and little was idle.",
    )
    NO_RUN_QUEUE = (
        "no_run_queue",
        "The system is not Linux, so contention is estimated from thread CPU time.",
    )

    # What the job did.
    ANSWER_DIFFERS = (
        "answer_differs",
        "The job gave another answer at this worker count or layout.",
    )
    ANSWER_NOT_COMPARED = (
        "answer_not_compared",
        "A part of the job's answer is too large, or of a type that cannot be compared.",
    )
    STALE_OUTPUT = (
        "stale_output",
        "A changed job leaves files of its earlier output among those that it writes.",
    )
    SIZE_CHANGED = (
        "size_changed",
        "Workers joined or left, so slots count only while they exist, and no remedy is given.",
    )
    GIL = "gil", "A worker's threads take turns, probably on the GIL."
    NATIVE_THREADS = (
        "native_threads",
        "Threads that libraries started, such as BLAS's, compete for cores.",
    )
    CLIENT_RUN = (
        "client_run",
        "The job works outside tasks, so there is no graph of that work to replay.",
    )
    LOCAL_SCHEDULER = (
        "local_scheduler",
        "A line computes with one of Dask's local schedulers, on the client and not the cluster.",
    )
    OVERRIDDEN = "overridden", "The sweep's cluster took the place of the script's own."
    COARSE_LINES = (
        "coarse_lines",
        "This Dask could not be followed, so tasks belong to the line that computed them.",
    )
    OTHER_CLIENTS = (
        "other_clients",
        "Other clients' tasks ran on the same workers, and are left out.",
    )
    SECOND_CLIENT = "second_client", "The recording ended when a second client began to work."
    PARTIAL_TRIAL = "partial_trial", "The job did not finish, so the account is of what ran."

    # Evidence that cannot be trusted.
    NO_TASKS = "no_tasks", "Unreliable: no task ran on the cluster."
    ALREADY_RUNNING = "already_running", "Unreliable: tasks were running when the recording began."
    UNFINISHED = "unfinished", "The trial fails: tasks were still queued or running at its end."
    TASKS_FAILED = "tasks_failed", "The trial fails: tasks raised errors that the job did not."
    STRAY_TASKS = "stray_tasks", "Unreliable: work ran on workers outside those being measured."
    WORKER_DIED = "worker_died", "Unreliable: a worker died, and its events were lost."
    RECOMPUTED = "recomputed", "Unreliable: results were lost and computed again."
    CLOCK_SKEW = "clock_skew", "Unreliable: the hosts' clocks could not be matched closely enough."
    UNBALANCED_ACCOUNT = (
        "unbalanced_account",
        "Unreliable: the account does not add up, which is a fault in gpuscale.",
    )

    # GPUs and transports.
    SHARED_GPU = "shared_gpu", "Unreliable: several workers were on one GPU."
    GPU_UNPROVEN = (
        "gpu_unproven",
        "Unreliable: the CUDA driver could not be asked to wait for kernels.",
    )
    GPU_UNUSED = "gpu_unused", "The job ran on GPU workers and never used a GPU."
    NO_DEVICE_RECORDS = (
        "no_device_records",
        "CUPTI gave no records, so the GPUs' time is known only from NVML and from waiting for kernels.",
    )
    SLOWED_LAUNCHES = (
        "slowed_launches",
        "The job is limited by its kernel launches, which recording makes slower.",
    )
    REHEARSAL = "rehearsal", "Workers shared GPUs on purpose, so the times say nothing of scaling."
    NO_POOL = "no_pool", "The job imports cudf-polars, so its workers got no RMM pool."
    THROTTLED = "throttled", "A GPU was slowed by heat or by its hardware during the trial."
    NVLINK_ERRORS = (
        "nvlink_errors",
        "NVLink counted errors during the trial, and data was sent again.",
    )
    POOL_IN_THE_WAY = (
        "pool_in_the_way",
        "The job imports a library that cannot use the memory of the RMM pool.",
    )
    TRANSPORT_FALLBACK = (
        "transport_fallback",
        "The data went over another transport than the one asked for.",
    )
    TRANSPORT_UNPROVEN = "transport_unproven", "Nothing shows which transport carried the data."
    UCX_LISTENS = (
        "ucx_listens",
        "UCX listened on every network interface, as `--expose-ucx` allows.",
    )
    STAND_IN = "stand_in", "The GPUs were the tests' stand-ins, so no figure is a GPU's."

    # A sweep as a whole.
    CHECK = "check", "A preflight check warned, or failed and was ignored."
    PARTIAL = "partial", "The sweep stopped early, and some trials are missing."
    NOT_REPEATED = (
        "not_repeated",
        "The job appended to, moved or deleted files, or wrote to a database, so it was not run again.",
    )
    NO_EFFECT = "no_effect", "A setting was given that has no effect here."
    ANSWERS_CHECKED = "answers_checked", "The tally of `check_answers`."
    NO_REFERENCE = "no_reference", "`check_answers` has no reference answer for this job."
    FOREIGN_CLUSTER = (
        "foreign_cluster",
        "The cluster is not gpuscale's own, so the hardware shown is the client's.",
    )
    MAYBE_GPU_WORKERS = (
        "maybe_gpu_workers",
        "The workers' hosts have a CUDA driver, but they count as CPU workers.",
    )
    NO_CLIENT_GPU = (
        "no_client_gpu",
        "The client has no GPU, so cuDF and CuPy work only inside tasks.",
    )

    # Imported task streams and traces.
    PROFILER_TRACE = (
        "profiler_trace",
        "A profiler's trace has the GPUs' records, but no tasks or lines.",
    )
    STREAM_ONLY = (
        "stream_only",
        "A task stream shows no I/O inside tasks, core waits or dependencies.",
    )
    SIZE_INFERRED = (
        "size_inferred",
        "Workers were counted from their tasks, so idle ones are missed.",
    )
    TRUNCATED = "truncated", "Dask's buffer was full, so the stream may be only the end of the run."

    # Predictions and comparisons.
    SIZE_FAILED = (
        "size_failed",
        "A worker count failed, timed out or gave a wrong answer, so it has no time or price.",
    )
    NOTHING_MEASURED = "nothing_measured", "No worker count of the series ran cleanly."
    GRAPH_CHANGES = (
        "graph_changes",
        "The graph changes with the workers, so it is not known at other counts.",
    )
    ONE_SIZE = (
        "one_size",
        "Only one worker count was measured, so links and shared storage are not known.",
    )
    POOR_REPLAY = "poor_replay", "The replay misses a measured worker count by more than 20%."
    UNSEEN_LIMITS = (
        "unseen_limits",
        "A limit that is first reached above the measured worker counts cannot be seen.",
    )
    IMPRECISE = "imprecise", "The comparison is inconclusive: it cannot rule out a change of 25%."
    NOTHING_CHANGED = "nothing_changed", "The times differ, though nothing recorded does."

    # Logs and sizing.
    UNREADABLE_RUNS = "unreadable_runs", "Some runs of a history are damaged, or of a newer format."
    LOG_READING = "log_reading", "How a log was read, or what of it was left out."
    ESTIMATE = "estimate", "The figures come from formulas, or rest on an assumption."

    # Layouts, costs and autoscaling.
    NO_COLD_RUNS = (
        "no_cold_runs",
        "The page cache could not be emptied, so layouts were only timed warm.",
    )
    LOCAL_COPIES = (
        "local_copies",
        "The data is on object storage, but its layouts were timed on a local disk.",
    )
    ONE_WORKLOAD = "one_workload", "There are several workloads, and the result is for one."
    NO_CAUSE = "no_cause", "A table of timings cannot say why efficiency is lost."
    IGNORED_COLUMNS = "ignored_columns", "Some columns of the table were not used."
    ROWS_LEFT_OUT = "rows_left_out", "Some rows of the table were not used. It names them."
    TABLE_READING = "table_reading", "How a table was read, where it does not say so itself."
    NVLINK_UNVERIFIED = "nvlink_unverified", "The catalogue's NVLink column has not been verified."
    SPOT = "spot", "The price is for spot capacity, which can be taken away."
    BEYOND_MEASURED = "beyond_measured", "Efficiency outside the measured worker counts is assumed."
    OVERLOADED = "overloaded", "The demand is more than the most workers can serve."
    PROCESS_STARTUP = (
        "process_startup",
        "Start-up is that of a worker process, not of a new machine.",
    )
