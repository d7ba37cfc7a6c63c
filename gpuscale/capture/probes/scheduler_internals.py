"""Dask's private API on the scheduler. Tests marked `dask` cover it."""

import inspect
import pickle
from collections.abc import Callable, Iterator
from typing import Any

PENDING = ("waiting", "queued", "no-worker", "processing")
"""The scheduler's states of a task that has yet to finish."""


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


def waits_for_paused_workers(scheduler: Any) -> bool:
    """Whether tasks are left, and no worker runs one, and at least one is paused at its memory limit."""
    workers = scheduler.workers.values()
    paused = [each for each in workers if each.status.name == "paused"]
    busy = (each.executing if each in paused else each.processing for each in workers)
    return bool(paused and not any(busy) and tasks_left(scheduler))


def serve_probe(scheduler: Any, name: str) -> None:
    """Lets `ask_probe` reach the plugin of that name. Dask would log each `run_on_scheduler`."""

    async def answer(call: bytes) -> dict[str, bytes]:
        method, arguments = pickle.loads(call)
        result = getattr(scheduler.plugins[name], method)(*arguments)
        return {"result": pickle.dumps(await result if inspect.isawaitable(result) else result)}

    scheduler.handlers[name] = answer


async def ask_probe(connection: Any, name: str, method: str, *arguments: Any) -> Any:
    """`connection` is a client's or a worker's to its scheduler."""
    reply = await getattr(connection, name)(call=pickle.dumps((method, arguments)))
    return pickle.loads(reply["result"])


def remove_probe(name: str, dask_scheduler: Any) -> None:
    dask_scheduler.handlers.pop(name, None)
    dask_scheduler.remove_plugin(name)


def running_workers(scheduler: Any) -> list[str]:
    """Those that have set their plugins up, and are not closing."""
    states = scheduler.workers.items()
    return [at for at, worker in states if worker.status.name in ("running", "paused")]


async def ask_for_a_piece(scheduler: Any, address: str, name: str) -> None:
    await getattr(scheduler.rpc(address), name)()


def expect_message(name: str, dask_scheduler: Any) -> None:
    """Let the scheduler take the message `name` from a client, once."""
    dask_scheduler.stream_handlers[name] = lambda client: dask_scheduler.stream_handlers.pop(name)


def still_expected(scheduler: Any, name: str) -> bool:
    return name in scheduler.stream_handlers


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
