"""Every number at which the analysis changes its mind. Each gives its unit, then its reason."""

# Evidence: stages of the graph.
STRAGGLER = 2.0
"""Times the median of its peers. Noise on a shared machine rarely doubles a task's time."""
UNEVEN = 1.5
"""Times the median of its peers. A last task this slow is the one to split, not all the others."""
LEAST_PEERS = 3
"""Tasks. A smaller group has no median of its own, so its stage's is used."""
LEAST_MEDIAN = 1e-3
"""Seconds. Beside peers that do nothing, any task would seem a straggler."""
TASKS_PER_SLOT = 4
"""Tasks. With this many for each slot, the last wave idles at most a fifth of a stage."""
SERIAL_REPEATS = 4
"""Tasks of one group. One partition passes through steps that differ; a serial chain repeats one."""
READING_SHARE = 0.2
"""Of a task's time. A lone first task that reads this much has one file, and is no serial stage."""

# Evidence: inside tasks.
FULL_CORES_ESTIMATED = 0.7
"""Of the cores' time. With no run-queue counter, off-CPU time on cores this full is taken for waiting."""
LEAST_LOAD_INTERVAL = 0.02
"""Seconds. The kernel updates a thread's counters every few milliseconds, so less gives no rate."""
STEADY_QUANTILE = 0.25
"""Of a worker's idle intervals. A low one, because helpers may finish a task's work just after it."""
COPY_IN_SPILL = 0.99
"""Of a device copy's time. A spill's own copy lies wholly inside it, but for rounding."""
LAUNCH_SECONDS = 25e-6
"""Seconds of the host for one launch. The call takes 5 to 20 µs in PyTorch's traces; Python adds more."""
AT_A_LAUNCH = 2e-4
"""Seconds. A launch gives up the GIL, so a sample that waited for it comes this soon after."""
NVML_WINDOW = 1.0
"""Seconds. NVML's documentation gives this as the longest time that its utilisation averages over."""

# Evidence: findings.
SHORT_SECONDS = 0.25
"""Seconds. Dask itself takes about this long to serve eight workers on slow cores."""
CLOCK_ERROR = 0.05
"""Of the trial. With a larger error, events on different hosts may be in the wrong order."""
GIL_TASKS_AT_ONCE = 1.5
"""Tasks running on a worker, on average. With fewer, there is nobody to take turns with."""
GIL_CORES = (0.7, 1.15)
"""Cores that a worker used. Threads that take turns fill about one; threads that sleep, less."""
COMPUTING_SHARE = 0.3
"""Of the time in tasks. With less on a core, helper threads are reading for them, as Arrow's do."""
HELPER_SHARE = 0.5
"""Of the tasks' own CPU time. A second BLAS thread computes, and waits, about as long as they do."""
HELPER_SECONDS = 0.1
"""Seconds. Less than this in helper threads is their start-up."""
ENOUGH_BYTES = 2**20
"""Bytes. Below this, a byte counter cannot tell the job's data from Dask's own messages."""
NVLINK_SHARES = (0.1, 0.85)
"""Of the bytes moved, seen on NVLink: none at most, and all at least. Headers go another way."""

# The account.
LONG_SECONDS = 0.1
"""Seconds. Far beyond a usual gap between tasks, or a usual message."""
UPKEEP_FOR_A_TASK = 0.005
"""Seconds. An event loop spends under 2 ms on a task; 32 of them spent 27 ms a task on heartbeats."""
UPKEEP_SHARE = 0.25
"""Share of the cores. The event loops of 32 workers took 0.66 of two; those of 8 take under 0.2."""
SMALL_RESULT = 2**10
"""Bytes. With no more than this for each task, moving data is all waiting for event loops."""
BULK = 2**16
"""Bytes. A smaller transfer that is slow says nothing of the link."""
LONG_SHARE = 0.25
"""Of the run. In a task stream, with no dependencies, only so long a task is surely waited for."""
MANY_TASKS = 200
"""Tasks. At about a millisecond each, so many cost Dask more than a computation's fixed overhead."""
LEDGER_TOLERANCE = 1e-6
"""Of the slot-seconds. Rounding over a million tasks stays far below it."""
ROUNDING = 1e-9
"""Slots, or a share. Sums of floats that should be whole miss by less than this."""

# The replay.
QUICK_TASKS = 20_000
"""Tasks. A report replays a graph up to this size unasked, in seconds; `predict` replays any."""
FORECAST_TASKS = 5_000
"""Tasks. The page's dashed line takes many replays, so it is drawn only for a smaller graph."""
QUEUEING = 1.05
"""Times the baseline's waits. Less growth is noise, not a queue for something shared."""
LEAST_QUEUED = {"storage": 0.01, "blocked": 0.05}
"""Of the slot-seconds, by which waits must also grow. Any task is blocked a little, on the GIL."""
MOST_LATENCY = 0.003
"""Seconds. Small transfers that take longer are packing or queueing, which is fitted apart."""
LEAST_MOVING = 0.05
"""Of a transfer's time. Both ends' waits for a core are added, and may exceed the whole."""
LARGE_TRANSFER = 0.2
"""Of the largest transfer's bytes. Smaller ones show more of the latency than of the rate."""
LEAST_LATENCIES = 3
"""Times the latency. A quicker transfer is too short to give a rate."""
LEAST_TRANSFERS = 4
"""Large transfers. Fewer cannot show whether workers share one link."""
CLEARER_SHARING = 0.5
"""Of the scatter in rates under the other way of sharing. A closer call keeps the default."""
MOST_OVERSHOOT = 1.5
"""Times the run. So slow a replay has a fault of its own, whose removal is no saving."""
TRUSTED_ERROR = 0.2
"""Of a measured time. It is the accuracy that the benchmark asks of a prediction."""
KNEE_GAIN = 1.25
"""Times the speed. Twice the workers for less than this is a poor buy."""
CLIENT_RUN_MAJORITY = 0.5
"""Of the trial. With more of it in `client.run`, the graph is not the job."""
STANDING_LOAD = 0.12
"""Cores for each worker. Its heartbeats and timers take 0.07, and switching to it about half that again."""
RANGE_MARGIN = 0.05
"""Of a predicted time, once and for each doubling. The benchmark counts how often ranges hold."""
RANGE_FACTOR = 1.25
"""Times the margin, the replay's error and the noise. `benchmarks.accuracy.ranges` calibrates it."""
NEAR_LIMIT = 0.1
"""Of the slots. With fewer waiting for storage on average, it would take many more to fill it."""
SLOW_SPILL = 3
"""Times the guessed seconds of spilling, for the upper end of a range. Network disks are so much slower."""
UNSEEN_MARGIN = 0.1
"""Of a predicted time, for each doubling. It is for a cost whose growth no measured run shows."""
UNKNOWN_SPREAD = 0.1
"""Of the time. It stands in for the spread of a worker count that ran once."""

# Remedies.
LEAST_SAVING = 0.15
"""Seconds. Any computation costs Dask a good part of this, however well it is written."""
LEAST_SAVING_SHARE = 0.1
"""Of the run. An estimated saving is typically off by half as much, and a sweep could not confirm less."""
WASTE_SHARE = 0.2
"""Of the run. Most healthy jobs could be made a little faster, which is no reason to change them."""
SAVING_MARGIN = 0.07
"""Of the run, on either side of an estimated saving. The benchmark counts how often these ranges hold."""
SAVING_DOUBT = (0.15, 0.4)
"""Of a saving, off its low end: for a recorded cost, and for an assumed speed-up. No change is free."""
MAJORITY = 0.5
"""A share. One explanation that covers more than half leaves no room for a better one."""
HALVED = 0.5
"""Of a cost that a change shrinks by an amount that no recording shows. It is midway to nothing."""
NEARLY_ALL = 0.9
"""Of the time of a step that a tenfold faster one replaces. A binary format or a light codec gives that."""
VECTORISED = 0.98
"""Of the time of Python calls for each row. One takes microseconds, and a row of an array nanoseconds."""
MANY_OPERATIONS = 40
"""Expressions or layers from one line. A statement written out in full makes a dozen or two."""
MANY_FILES = 8
"""Files. Fewer are opened too quickly for their number to matter."""
LARGE_GRAPH = 4 * 2**20
"""Bytes. Dask's own description of even 100,000 tasks is smaller, so the rest is data."""
LARGE_RESULT = 8 * 2**20
"""Bytes. A smaller result reaches the client in the time of a few messages."""
SMALL_SIDE = 0.2
"""Of the larger side of a join. A side this small costs less to copy than the other to shuffle."""
MANY_LOOKUPS = 6
"""Keys or slices that one line takes in turn. One pass for all of them costs about as much as two."""
SMALL_SLICE = 0.25
"""Of a chunk's elements. To read only so much of it wins more than the further tasks cost."""
EMPTY_PARTITION = 0.05
"""Of the largest partition's bytes. A frame with no rows still has the size of its columns' names."""
READ_AGAIN = 1.8
"""Reads of each stored chunk. Chunks that merely miss the stored edges stay under this."""
FIXED_COST = 0.002
"""Seconds. A call of pandas or NumPy through Dask takes up to this on no data at all."""
TASK_COST = 0.002
"""Seconds. Dask still spends this on a task once the task is small to send."""
WAITING_THREADS = 4
"""Threads in place of one that mostly waits. More would take turns on the GIL for the rest."""
GOOD_TASK = 0.1
"""Seconds. Dask's guidance is that a task should take at least this long."""
CLOSE_SAVING = 2 / 3
"""Share of the largest saving. An estimate can be a third off, so the replay cannot rank closer ones."""
SAME_SAVING = 0.8
"""Share of the largest saving in a tier. Of two so close, the more particular remedy comes first."""
SHORT_TASK = 0.05
"""Seconds. Dask spends up to a few milliseconds on a task, which shows beside one this short."""
MANY_STEPS = 3
"""Computations one after another. Two may be a load and its use; three are a loop."""
SMALL_FILE = 1 / 16
"""Of a good partition, on average. To merge so many files into one is worth a rewrite."""
FULL_CORES = 0.8
"""Of the cores' time. When the job uses this much, fewer threads have little left to win."""
SMALL_MESSAGE = 2**14
"""Bytes. Even a 1 Gbit/s link carries this in less than Dask's latency."""
LARGE_MESSAGE = 2**20
"""Bytes. From here the link's rate, not its latency, sets a transfer's time."""
BEHIND_KERNELS = 0.5
"""Of the time in transfers. When most of it is a queue for the GPU, no transport helps."""
LOW_SPILL_LIMIT = 0.9
"""Of the default limit. One that is nearer to the default has little to gain from it."""
SPILLS_AT = 0.6
"""Of a worker's memory limit. Dask's default is to spill its results from there on."""
SPARE_MEMORY = 0.05
"""Of the memory at which a worker spills. Even a full one takes so little more without harm."""
USABLE_SHARE = {"host": 0.8, "device": 0.95}
"""Of a limit. Dask pauses a worker from there on; a GPU needs the rest for its context and libraries."""
SAME_SIZE = 0.15
"""Of the bytes that were freed. An allocation that is nearer to them in size is taken to be the one."""
LEAK_TASKS = 4
"""Tasks of a worker. Fewer cannot tell growth from what the first of them set up."""
LEAK_SHARE = 0.4
"""Of the mean rate at which tasks leave bytes behind. Growth keeps up so much in each quarter of them."""
PLATEAU = 0.995
"""Of the peak. Resident memory wavers by so much while nothing is allocated."""
MOMENTS = 100
"""Readings of each worker for which the owners of all bytes are kept."""
LISTED_BYTES = 2**20
"""Bytes. It is twice the step in which memory is read."""
RESERVED_BYTES = 2**24
"""Bytes. So much that is mapped at once and not yet touched is an array, and no thread's stack."""
RELEASE_SECONDS = 0.05
"""Seconds. The scheduler has a result freed within this of its last reader's end."""
NEARLY_FULL = 0.2
"""Of a worker's bytes. It can take so much more between its last samples and its death."""
PAUSED_FOR_GOOD = 1.0
"""Seconds. A worker that pauses to spill goes on sooner."""
KILLED_AT = 0.95
"""Of a worker's memory limit. It is the nanny's default."""
SPILLS_TO = 0.7
"""Of a worker's memory limit. By default Dask spills whenever the process has more."""
DEVICE_SPILLS_AT = 0.8
"""Of a GPU's memory. Dask-CUDA's default is to spill its results from there on."""
SPILL_RATE = {"disk": 400e6, "host": 4e9}
"""Bytes a second, there and back. They are guesses for a local disk and for pageable copies over PCIe."""
MEMORY_MARGIN = 0.25
"""Of a predicted need. A job is said to fit only with so much to spare."""
DATA_BYTES = 2**16
"""Bytes. A smaller result is an aggregate, a seed or a name, and no partition of data."""
SIDE_INPUT = 0.1
"""Of the largest input's time or bytes. A smaller one with fewer partitions is a table that is looked up."""
KEEPS_THE_DATA = 0.5
"""Of a task's inputs. A result that is as large concatenates them, and a smaller one reduces them."""
HOT_KEY = 2.5
"""Times the mean of a shuffle's partitions. Hashing many keys gives none that is so large."""
ALL_AT_ONCE = 0.75
"""Of an operation's results. If so many are held together, they do not stream."""
SHUFFLE_GROWTH = 0.1
"""A power of the data. With more partitions, each is cut into more shards."""
GRAPH_GROWTH = 0.5
"""A power of the data. Much of building a small graph is the same at any size."""
COLD_TASK = 1.5
"""Times its later peers. A worker's first task of a kind that is slower than this was warming up."""
WARM_UP_SECONDS = 0.05
"""Seconds. An import takes longer than this."""
SHUFFLE_BUFFERS = 300 * 2**20
"""Bytes. With its default buffers, a P2P shuffle on one machine was measured to level off at about this."""
FITTED_SECONDS = 0.04
"""Seconds. Growth from less than this may be noise, and is not taken for faster than the data's."""
SCHEDULER_FOR_A_TASK = 0.002
"""Seconds. More than this in a short run is the scheduler's imports and its first graph."""
OTHER_SIZE = 1.2
"""A ratio of sizes of data. Runs that differ by less show no growth beyond their noise."""
OTHER_POWER = 0.35
"""A power of the data. Sorting's logarithm, caches and noise move a fitted one by up to so much."""
FLAT_POWER = 0.2
"""A power of the data. Less is taken for no growth."""
FITTED_SHARE = 0.05
"""Of a run's work. The growth of a smaller part is assumed, and not fitted."""
FITTED_BYTES = 4 * 2**20
"""Bytes. The same for memory."""
DATA_MARGIN = 0.1
"""Of a predicted time, for each doubling of the data."""
WORKING_COPIES = 4
"""Times a task's data. Its input, its result and the temporaries of a merge or a sort exist at once."""
PROCESS_BYTES = 200 * 2**20
"""Bytes. A worker's process takes about this once it has imported pandas."""
HOST_WORK = 0.005
"""Seconds. A shorter task on a GPU worker is mostly Dask's and the library's own Python."""
BEYOND_LAUNCHES = 4
"""Times what a task's launches usually cost the host. Dask's own steps between them take up to so much."""
MANY_LAUNCHES = 100
"""Kernels and copies. Straight-line code in a task, or one round of a loop, launches fewer."""
HIDDEN_LOOP = 1000
"""Kernels and copies. One pass through a deep network launches fewer, so a call that launches more loops."""
SCALAR = 256
"""Bytes. A copy no larger reads a number or a row, and is made for its value and not to move data."""
RELOADED = 2.5
"""Modules loaded for each kernel's name. Healthy jobs on an H100 loaded up to 2, as libraries hold spares."""
LESSER_WAY = 0.02
"""Of the bytes copied. Less than this in one direction is the small result of what went the other way."""
SHORT_ROUNDS = 0.05
"""Of a loop's samples, taken as it turns back. A loop around long calls of NumPy has next to none."""
COSTLY_LINE = 0.25
"""Of the run. When no line takes this much, there is no one place to begin."""
HIGHER_LIMIT = 1.25
"""Times a memory limit. A smaller rise spares too little of the spilling to try."""

# Loss, verdict and comparison.
KEPT_ROWS = 100_000
"""Events, some tens of megabytes. A larger trace is read again when needed, and not held."""
GROWTH = 1.05
"""Times the baseline's tasks. A few more come from Dask's own choices, not from the job."""
CLOSE = 0.8
"""Of the first class. A second class this large changes places with it from sweep to sweep."""
STANDARD_ERRORS = 2
"""Standard errors. It is the usual line for about 95% confidence."""
DRIFT = 0.01
"""Standard error of log time. Repeats cannot reveal it: each cluster has its own luck."""
STEADY_ERROR = 0.05
"""Standard error of log time. Two repeats a tenth apart have it; a noisier point gets more."""
STEADY_SECONDS = 0.025
"""Seconds of standard error. One late message moves a trial this much, however many are run."""
HIDDEN_NOISE = 0.08
"""Deviation of log time. Two repeats so noisy pass for steady three times in five."""
AGREEING = 0.8
"""Of the repeats. When fewer give the median's verdict, another sweep may well give another."""
NOISY_SPREAD = 0.25
"""Of the median time. Repeats further apart than this can change the verdict `none`."""
COLD_FACTOR = 2
"""Times the warm time. A job that runs once then spends most of its time starting."""
COLD_SECONDS = 0.5
"""Seconds beyond the warm time. Any first run pays about this much for imports."""
LISTED_CAUSE = 0.002
"""Of the run. A smaller cause is within the sampler's error."""
LISTED_GROUP = 0.02
"""Of its cause. A smaller task group is not the one to look at."""
LISTED_STEP = 0.02
"""Of the run. Less work on the client, such as a print, joins the computation beside it."""
JUDGED_STEP = 0.05
"""Seconds lost. One late message or garbage collection costs a step about this much."""
MARKED_TASK = 0.05
"""Of the run. A shorter task is not marked as slow on a timeline, however short its peers are."""
LISTED_HOT_LINES = 50
"""Lines. A result names so many, those that took longest."""
LISTED_KERNELS = 20
"""Kernels. A result names so many, those that took longest. A library may have hundreds."""
QUOTED_OF_LOSS = 0.1
"""Of the loss. A smaller cause gets a row in the table, but no sentence."""
QUOTED_OF_RUN = 0.05
"""Of a run with no baseline. A smaller cause gets no sentence."""
OFFSET_SECONDS = 0.01
"""Seconds. A smaller gain in other task groups would not show in two decimals."""
OFFSET_SHARE = 0.9
"""Of a cause. When its class is smaller than this, the reader needs to know what offsets it."""
SPEEDUP_CONFIDENCE = 0.95
"""A probability. The speed-up's interval only informs, so the usual level serves."""
CONFIDENCE = 0.99
"""A probability. A comparison may fail someone's CI, so false alarms must be rare."""
PASS_CONFIDENCE = 0.9
"""A probability. Only the interval's upper end decides a pass, so 1 in 20 at the very limit slips through."""
WIDE = 1.25
"""A ratio of times. An interval that holds both 1 and this, either way, cannot reassure."""

OTHER_WORK = 0.1
"""Of the tasks that ran, or of the bytes read. Trials that differ by more did different work."""
OTHER_WORK_BYTES = 2**20
"""Bytes. A smaller difference may be a file of settings that only some trials read."""
SHRUNK_WORK = 0.5
"""Of the tasks of a warm-up or of the baseline. A trial with fewer found its work gone or done."""
LEAST_CHANGE = 1.05
"""A ratio of times. A machine's own speed drifts by nearly so much between two runs."""
ONE_TRIAL_FACTOR = 1.5
"""A ratio of times. One trial shows no noise, and cold runs of one job seldom differ by more."""
ONE_TRIAL_SECONDS = 0.5
"""Seconds. A first import or connection can add this to one trial, however short that is."""
WORTH_A_TRIAL = 0.08
"""Of a script's whole time. Once `fix` has won something, a smaller saving is not worth its trials."""
OFF_THE_CLOCK = 1.0
"""Seconds. The imports and the cluster's start of one script differ by less from run to run."""
UNBOUNDED = 20.0
"""A ratio of times. An interval whose ends are further apart than this says nothing."""
LAUNCH_BOUND = 0.25
"""Of a trial. From so much time between tiny kernels, CUPTI's cost for each launch shows in the whole."""
ASSUMED_FREEDOM = 3
"""Degrees of freedom. HIDDEN_NOISE already guards two repeats that agree, so Student's t need not as well."""

LEAST_HISTORY = 5
"""Runs. Fewer show no noise against which one of them could be judged."""
LEAST_STEP = 1.1
"""A ratio of times. A smaller change in a job's history is not worth a night's search."""
UNALTERED_STEP = 1.15
"""The same, where nothing else changed. A shared machine has spells in which it is nearly so slow."""
STEP_PENALTY = 4.0
"""Variances for each logarithm of the runs. Twice Schwarz's, since the noise of neighbours is alike."""
ODD_RUN = 4.0
"""Standard deviations. A run that is further from its neighbours stands out."""
PLAUSIBLE_NIGHT = 6.0
"""Variances. A step on another night that fits worse by less is at least a twentieth as likely."""
STEEPEST_GROWTH = 1.2
"""A power of the input's size. A sort is within it; a job that grows faster has something to report."""
OWN_LINE_SHARE = 1 / 3
"""Of a change in time. A line that has less of it is not named as its place."""
