"""Dask's private API on a worker. Tests marked `dask` cover it."""

from collections.abc import Callable
from contextvars import ContextVar
from time import monotonic
from typing import Any

from distributed.metrics import context_meter

from gpuscale.capture.probes.gpu_internals import cudf_spill_statistics
from gpuscale.capture.probes.patches import Patches

LARGE_TASK = 2**17
"""Bytes. A task's function and ordinary arguments take a few thousand."""


def tap_tasks(worker: Any, patches: Patches, probe: Any) -> None:
    """Route each task through `probe.task_begins`, `probe.run_task` and `probe.task_ends`.

    Plugin hooks fire on the event loop after a task's clock has stopped, too late to
    synchronise a device or read the thread's counters; so the executors are wrapped.
    """
    current: ContextVar[Any] = ContextVar("gpuscale-task")
    execute = worker.execute

    async def tapped_execute(key: Any, *, stimulus_id: str) -> Any:
        task = probe.task_begins(key)
        current.set(task)
        with context_meter.add_callback(task.metered):
            event = await execute(key, stimulus_id=stimulus_id)
        start, stop = getattr(event, "start", None), getattr(event, "stop", None)
        seconds = stop - start if start and stop else 0.0
        probe.task_ends(task, seconds, getattr(event, "nbytes", None), getattr(event, "type", None))
        return event

    def tapped(submit: Callable[..., Any]) -> Callable[..., Any]:
        def tapped_submit(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            task = current.get(None)
            # A task that rejoins the pool submits an empty call, in its own context.
            if task is None or task.begun or args or kwargs:
                return submit(function, *args, **kwargs)
            return submit(probe.run_task, task, function)

        return tapped_submit

    patches.put(worker, "execute", tapped_execute)
    for name, executor in worker.executors.items():
        if name not in ("offload", "actor") and "ThreadPoolExecutor" in str(type(executor)):
            patches.put(executor, "submit", tapped(executor.submit))


def tap_calls(worker: Any, patches: Patches, probe: Any) -> None:
    """Run each call of `client.run`, and of an actor's method, within `probe.calling`."""
    run, actor_execute = worker.handlers["run"], worker.handlers["actor_execute"]

    async def tapped_run(comm: Any, **message: Any) -> Any:
        with probe.calling(None, ""):
            return await run(comm, **message)

    async def tapped_actor(**message: Any) -> Any:
        key = message.get("actor")
        name = f"{type(worker.state.actors.get(key)).__name__}.{message.get('function')}"
        with probe.calling(key, name):
            return await actor_execute(**message)

    patches.put_item(worker.handlers, "run", tapped_run)
    patches.put_item(worker.handlers, "actor_execute", tapped_actor)


def extend_task_clock(message: Any, seconds: float) -> None:
    """Make Dask's own task stream count the wait for kernels as compute, too."""
    if isinstance(message, dict) and "stop" in message:
        message["stop"] += seconds


def tap_transfers(worker: Any, patches: Patches, log: list[tuple[Any, ...]]) -> None:
    """Log (source, start, stop, bytes) of every transfer. Dask's own log keeps the last 1,000."""
    gather = worker.gather_dep

    async def tapped(source: str, keys: Any, total_nbytes: int, *, stimulus_id: str) -> Any:
        start = monotonic()
        event = await gather(source, keys, total_nbytes, stimulus_id=stimulus_id)
        if getattr(event, "data", None):
            log.append((source, start, monotonic(), total_nbytes))
        return event

    patches.put(worker, "gather_dep", tapped)


def tap_sending(worker: Any, patches: Patches, log: list[tuple[Any, ...]]) -> None:
    """Log (kind, start, stop, 0) while data is packed for a peer, or a P2P message is on its way."""
    digest = worker.digest_metric

    def tapped(name: Any, value: float) -> None:
        if name == ("get-data", "serialize", "seconds") and value > 0.001:
            now = monotonic()
            log.append(("serialize", now - value, now, 0))
        elif type(name) is tuple and name[2:] == ("background-comms", "send", "seconds"):
            now = monotonic()
            log.append(("p2p-send", now - value, now, 0))
        digest(name, value)

    patches.put(worker, "digest_metric", tapped)


def tap_large_tasks(patches: Patches, log: list[tuple[Any, ...]]) -> None:
    """Log (kind, start, stop, bytes) of each task that arrives with large objects in it."""
    from distributed import protocol

    loads = protocol.loads

    def sized_loads(frames: Any, *rest: Any, **options: Any) -> Any:
        start, nbytes = monotonic(), sum(getattr(f, "nbytes", None) or len(f) for f in frames)
        message = loads(frames, *rest, **options)
        if nbytes >= LARGE_TASK and type(message) in (list, tuple):
            tasks = sum(type(each) is dict and each.get("op") == "compute-task" for each in message)
            if nbytes >= LARGE_TASK * tasks > 0:
                log.extend([("large-task", start, monotonic(), nbytes / tasks)] * tasks)
        return message

    if loads.__name__ != "sized_loads":  # Another worker of this process has it already.
        patches.put(protocol, "loads", sized_loads)


def root_task(worker: Any, key: Any) -> Any:
    """What the task runs, with its arguments, if it needs no other task's result."""
    task = worker.state.tasks.get(key)
    return None if task is None or task.dependencies else task.run_spec


def tap_spills(
    worker: Any,
    patches: Patches,
    log: list[tuple[Any, ...]],
    moved: Callable[[Any, str, int], None],
) -> None:
    """Log (kind, start, stop, bytes) of every move to or from a slower tier, and tell `moved` its key.

    dask-cuda's device-to-host spill is in no Dask metric, so the tiers themselves are timed.
    """
    # As a global it would be pickled too, with every type that the client has ever measured.
    from dask.sizeof import sizeof

    def timed(buffer: Any, tier: str) -> type:
        base: Any = type(buffer.slow)

        def put(self: Any, key: Any, value: Any) -> None:
            start = monotonic()
            base.__setitem__(self, key, value)
            log.append((f"spill-{tier}", start, monotonic(), nbytes := sizeof(value)))
            moved(key, f"spill-{tier}", nbytes)

        def get(self: Any, key: Any) -> Any:
            start = monotonic()
            value = base.__getitem__(self, key)
            log.append((f"unspill-{tier}", start, monotonic(), nbytes := sizeof(value)))
            if nbytes <= buffer.n:  # A larger one is only lent to its task.
                moved(key, f"unspill-{tier}", nbytes)
            return value

        members = {"__setitem__": put, "__getitem__": get, "__slots__": ()}
        return type(base)(base.__name__, (base,), members)

    data = worker.data
    for tier, buffer in (
        ("disk", data),
        ("disk", getattr(data, "host_buffer", None)),
        ("host", getattr(data, "device_buffer", None)),
    ):
        if buffer is not None and hasattr(buffer, "fast_to_slow"):
            patches.put(buffer.slow, "__class__", timed(buffer, tier))


def result_facts(worker: Any, key: Any) -> tuple[int, bool]:
    """The bytes of a result that the worker holds, and whether they are on its GPU."""
    task = worker.state.tasks[key]
    library = getattr(task.type, "__module__", "").partition(".")[0]
    on_device = library in ("cudf", "cupy", "cupyx", "rmm")
    return task.nbytes or 0, on_device or key in getattr(worker.data, "device_keys", ())


def results_held(worker: Any) -> list[tuple[Any, str | None]]:
    """Their keys, each with the tier to which it has been spilled."""
    data = worker.data
    disk = getattr(getattr(data, "host_buffer", data), "slow", ())
    host = getattr(getattr(data, "device_buffer", None), "slow", ())
    keys = (key for key, task in worker.state.tasks.items() if task.state == "memory")
    return [(key, "disk" if key in disk else "host" if key in host else None) for key in keys]


def error_of(message: Any) -> BaseException | None:
    """What a task raised."""
    return message.get("actual_exception") if isinstance(message, dict) else None


def awaits_inputs(worker: Any, key: Any) -> bool:
    return bool(worker.state.tasks[key].waiting_for_data)


def tasks_running(worker: Any) -> list[Any]:
    return [task.key for task in worker.state.executing]


def threads_busy(dask_worker: Any) -> int:
    return len(dask_worker.active_keys)


def worker_shape(worker: Any) -> tuple[int, int | None]:
    """Threads and memory limit."""
    return worker.state.nthreads, worker.memory_manager.memory_limit


def fine_metrics(worker: Any) -> dict[tuple[str, str], float]:
    """Cumulative fine performance metrics by (name, unit), summed over spans, and cuDF's spill."""
    totals: dict[tuple[str, str], float] = {}
    for label, value in list(worker.digests_total.items()):
        if isinstance(label, tuple):
            parts = (label[0], *label[2:-1]) if label[0] in ("execute", "p2p") else label[:-1]
            name = ("/".join(map(str, parts)), str(label[-1]))
            totals[name] = totals.get(name, 0.0) + value
    if statistics := cudf_spill_statistics():
        for (source, target), (nbytes, seconds) in list(statistics.spill_totals.items()):
            totals[f"cudf-spill/{source}-to-{target}", "bytes"] = nbytes
            totals[f"cudf-spill/{source}-to-{target}", "seconds"] = seconds
    return totals
