"""Dask's private API on workers, scheduler and client. Tests marked `dask` cover it."""

import itertools
import sys
import threading
from collections.abc import Callable, Container, Iterator
from contextvars import ContextVar
from time import monotonic
from typing import Any

from distributed.metrics import context_meter

from gpuscale.capture.probes.patches import Patches

LARGE_TASK = 2**17
"""Bytes. A task's function and ordinary arguments take a few thousand."""
PENDING = ("waiting", "queued", "no-worker", "processing")
"""The scheduler's states of a task that has yet to finish."""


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


def tap_spills(worker: Any, patches: Patches, log: list[tuple[Any, ...]]) -> None:
    """Log (kind, start, stop, bytes) of every move to or from a slower tier.

    dask-cuda's device-to-host spill is in no Dask metric, so the tiers themselves are timed.
    """
    # As a global it would be pickled too, with every type that the client has ever measured.
    from dask.sizeof import sizeof

    def timed(base: Any, tier: str) -> type:
        def put(self: Any, key: Any, value: Any) -> None:
            start = monotonic()
            base.__setitem__(self, key, value)
            log.append((f"spill-{tier}", start, monotonic(), sizeof(value)))

        def get(self: Any, key: Any) -> Any:
            start = monotonic()
            value = base.__getitem__(self, key)
            log.append((f"unspill-{tier}", start, monotonic(), sizeof(value)))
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
            patches.put(buffer.slow, "__class__", timed(type(buffer.slow), tier))


def _on_device(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        parts = value.values() if type(value) is dict else value
        return any(map(_on_device, itertools.islice(parts, 4)))
    kind = type(value)
    if hasattr(kind, "is_cuda"):  # A PyTorch tensor, which may be on either side.
        return value.is_cuda is True
    return hasattr(kind, "__cuda_array_interface__") or str(kind.__module__).startswith("cudf")


def tap_device_copies(
    patches: Patches, log: list[tuple[Any, ...]], wait_for_kernels: Callable[[], None]
) -> None:
    """Log (kind, start, stop, 0) while device data is packed into host memory, or unpacked.

    Such a copy queues behind the kernels already launched. Waiting for those first costs
    nothing, and keeps their time apart from the copy's.
    """
    from distributed.protocol.serialize import families

    def timed(function: Callable[..., Any], copies: Callable[[Any], bool]) -> Callable[..., Any]:
        def timed_copy(first: Any, *rest: Any, **options: Any) -> Any:
            if not copies(first):
                return function(first, *rest, **options)
            asked = monotonic()
            wait_for_kernels()
            start = monotonic()
            if start - asked > 0.001:
                log.append(("behind-kernel", asked, start, 0))
            result = function(first, *rest, **options)
            log.append(("device-copy", start, monotonic(), 0))
            return result

        return timed_copy

    def for_device(header: dict[str, Any]) -> bool:
        return header.get("type", "").startswith(("cudf.", "cupy.", "rmm.", "numba"))

    for name in ("dask", "pickle"):
        dumps, loads, wants_context = families[name]
        if dumps.__name__ != "timed_copy":  # Another worker of this process has it already.
            tapped = timed(dumps, _on_device), timed(loads, for_device), wants_context
            patches.put_item(families, name, tapped)


def _cudf_spill_statistics() -> Any:
    module = sys.modules.get("cudf.core.buffer.spill_manager")
    manager = module.get_global_manager() if module else None
    return manager.statistics if manager else None


def tap_cudf_spills(
    patches: Patches, log: list[tuple[Any, ...]], task_threads: Container[int]
) -> None:
    """Log (kind, start, stop, bytes) when cuDF spills outside a task, as to receive a frame."""
    statistics = _cudf_spill_statistics()
    if statistics is None or "log_spill" in vars(statistics):
        return
    count = statistics.log_spill

    def tapped(src: str, dst: str, nbytes: int, time: float) -> None:
        if threading.get_ident() not in task_threads:
            now = monotonic()
            log.append(("spill-cudf", now - time, now, nbytes))
        count(src, dst, nbytes, time)

    patches.put(statistics, "log_spill", tapped)


def tap_client_runs(client: Any, patches: Patches, log: list[tuple[float, float, set]]) -> None:
    """Log (start, stop, the workers that answered) of every `client.run`."""
    run = client.run

    def tapped(*args: Any, **kwargs: Any) -> Any:
        start = monotonic()
        replies = run(*args, **kwargs)
        log.append((start, monotonic(), set(replies) if isinstance(replies, dict) else set()))
        return replies

    patches.put(client, "run", tapped)


def tap_graphs(client: Any, patches: Patches, submitted: Callable[[int], None]) -> None:
    """Call `submitted` with its bytes, in the caller's thread, as the client hands a graph over."""
    send = client._send_to_scheduler

    def tapped(message: dict[str, Any]) -> None:
        if message.get("op") == "update-graph":
            frames = getattr(message.get("expr_ser"), "frames", message.get("graph_frames", ()))
            submitted(sum(memoryview(frame).nbytes for frame in frames))
        send(message)

    patches.put(client, "_send_to_scheduler", tapped)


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
    if statistics := _cudf_spill_statistics():
        for (source, target), (nbytes, seconds) in list(statistics.spill_totals.items()):
            totals[f"cudf-spill/{source}-to-{target}", "bytes"] = nbytes
            totals[f"cudf-spill/{source}-to-{target}", "seconds"] = seconds
    return totals


def new_tasks(scheduler: Any, keys: list[Any]) -> Iterator[tuple[Any, list[Any], bool]]:
    """(key, dependencies, whether the user pinned it) of the keys that have yet to run."""
    for key in keys:
        task = scheduler.tasks[key]
        if task.state == "released":
            pinned = bool(task.worker_restrictions or task.host_restrictions)
            yield key, [each.key for each in task.dependencies], pinned


def confine(scheduler: Any, keys: list[Any], workers: set[str]) -> None:
    """Let these tasks run only on `workers`. P2P shuffles follow their barrier's restriction."""
    for key in keys:
        task = scheduler.tasks[key]
        if task.state == "released":
            asked = {scheduler.coerce_address(each) for each in task.worker_restrictions or ()}
            task.worker_restrictions = (asked & workers) or set(workers)
            task.loose_restrictions = False


def drop_worker_plugin(scheduler: Any, name: str) -> None:
    """Remove a worker plugin from inside the scheduler."""
    if name in scheduler.worker_plugins:
        scheduler._ongoing_background_tasks.call_soon(
            scheduler.unregister_worker_plugin, None, name
        )


def tasks_left(scheduler: Any) -> int:
    return sum(group.states[state] for group in scheduler.task_groups.values() for state in PENDING)


def pending_tasks(scheduler: Any) -> set[Any]:
    return {key for key, task in scheduler.tasks.items() if task.state in PENDING}


def needed_by(scheduler: Any, client: str) -> set[Any]:
    """The keys that a client holds, and those that their tasks still wait for."""
    found, queue = set(), list(getattr(scheduler.clients.get(client), "wants_what", ()))
    while queue:
        if (task := queue.pop()).key not in found:
            found.add(task.key)
            queue += task.waiting_on or ()
    return found


def may_submit(scheduler: Any) -> set[Any]:
    """The tasks that could be sending a graph now: those that have seceded, or else all that run."""
    workers = scheduler.workers.values()
    seceded = {task.key for worker in workers for task in worker.long_running}
    return seceded or {task.key for worker in workers for task in worker.processing}


def own_error(scheduler: Any, key: Any) -> tuple[str, str] | None:
    """The text of a task's exception and traceback. None if it only needed a task that failed."""
    task = scheduler.tasks.get(key)
    if task is None or task.exception_blame is not task:
        return None
    return task.exception_text or "Its worker died", task.traceback_text or ""


def was_cancelled(transition: dict[str, Any]) -> bool:
    return str(transition.get("stimulus_id")).startswith("cancel-key")


def broke_off(removal: dict[str, Any]) -> bool:
    """Whether a worker was removed because its connection ended or it fell silent."""
    return str(removal.get("stimulus_id")).startswith(("handle-worker-cleanup", "check-worker-ttl"))


def closing_workers(scheduler: Any) -> set[str]:
    return {at for at, worker in scheduler.workers.items() if "clos" in worker.status.name}


async def ask_scheduler(worker: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """`client.run_on_scheduler`, from a worker that has no client."""
    from distributed.protocol.pickle import dumps

    reply = await worker.scheduler.run_function(
        function=dumps(function), args=dumps(arguments), kwargs=dumps({}), wait=True
    )
    return reply["result"]


def expect_message(name: str, dask_scheduler: Any) -> None:
    """Let the scheduler take the message `name` from a client, once."""
    dask_scheduler.stream_handlers[name] = lambda client: dask_scheduler.stream_handlers.pop(name)


def send_behind_graphs(client: Any, name: str) -> None:
    """Unlike a call, this message reaches the scheduler after all that the client has sent."""
    client.run_on_scheduler(expect_message, name)
    client._send_to_scheduler({"op": name})


def still_expected(scheduler: Any, name: str) -> bool:
    return name in scheduler.stream_handlers


def tap_errors(client: Any, patches: Patches, errors: dict[Any, str]) -> None:
    """Note the error of each future that fails, though the job may let go of it unseen."""
    handle = client._stream_handlers["task-erred"]

    def tapped(key: Any = None, exception: Any = None, **rest: Any) -> None:
        errors[key] = repr(exception)
        handle(key=key, exception=exception, **rest)

    patches.put_item(client._stream_handlers, "task-erred", tapped)


def clusters_here() -> set[str]:
    """The names of the running clusters that this process started."""
    from distributed import SpecCluster

    return {each.name for each in list(SpecCluster._instances) if each.status.name == "running"}


def add_dashboard_page(scheduler: Any, name: str, build: Callable[[Any], None]) -> None:
    """Serve a Bokeh document at /`name` in the running dashboard, and list it in the menu."""
    from distributed.dashboard.components.scheduler import env
    from distributed.dashboard.core import BokehApplication
    from distributed.dashboard.scheduler import template_variables
    from tornado.ioloop import IOLoop

    def document(_scheduler: Any, extra: dict[str, Any], doc: Any) -> None:
        build(doc)
        doc.template = env.get_template("simple.html")
        doc.template_variables.update(extra)

    variables = template_variables(scheduler)  # Memoised: all pages share this menu.
    variables["pages"].append(name)
    page = BokehApplication({f"/{name}": document}, scheduler, template_variables=variables)
    scheduler.http_application.add_application(page)
    page.initialize(IOLoop.current())
    page.start()
