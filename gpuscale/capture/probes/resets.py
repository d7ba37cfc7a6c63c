"""Returns Dask's client and scheduler to their state before a trial, through Dask's private API."""

import contextlib
import sys
from collections.abc import Container
from typing import Any


def holders(keys: list[Any], dask_scheduler: Any) -> dict[Any, set[str]]:
    """The workers that hold each of these results."""
    tasks = dask_scheduler.tasks
    return {key: {w.address for w in tasks[key].who_has or ()} for key in keys if key in tasks}


def drop_copies(homes: dict[Any, set[str]], dask_scheduler: Any) -> None:
    """Drop the copies of results that were made since `holders` gave `homes`."""
    for key, now in holders(list(homes), dask_scheduler).items():
        for address in now - (now & homes[key] or set(sorted(now)[:1])):
            dask_scheduler.request_remove_replicas(address, [key], stimulus_id="gpuscale-reset")


def worker_plugins(dask_scheduler: Any) -> set[str]:
    return set(dask_scheduler.worker_plugins)


def forget_coordination(dask_scheduler: Any) -> None:
    """Empty the queues, variables, events and locks, as a new scheduler has them."""
    extensions = dask_scheduler.extensions
    for name in extensions.keys() & {"queues", "variables", "events", "semaphores", "multi_locks"}:
        extensions[name] = type(extensions[name])(dask_scheduler)
    for client in [c for c in dask_scheduler.clients if c.startswith(("queue-", "variable-"))]:
        dask_scheduler.remove_client(client)


def keys_held(client_id: str, dask_scheduler: Any) -> int:
    """How many tasks the scheduler still keeps for a client, or is still running for no one."""
    client = dask_scheduler.clients.get(client_id)
    alone = len(dask_scheduler.clients.keys() - {client_id, "fire-and-forget"}) == 0
    wanted = len(client.wants_what) if client else 0
    return wanted + (sum(len(w.processing) for w in dask_scheduler.workers.values()) * alone)


def release_futures(client: Any, kept: Container[Any] = ()) -> None:
    """Cancel every other future of this client, also those that a job kept in a global."""
    from distributed import Future

    if futures := [Future(key, client) for key in list(client.futures) if key not in kept]:
        client.cancel(futures)


def forget_plans() -> None:
    """Empty the client-side caches through which one trial would reuse another's work.

    dask.dataframe and dask-cudf remember Parquet footers, sort divisions and partition sizes, and
    expressions are interned for as long as anything refers to them.
    """
    for module, name in (
        ("io.parquet", "_cached_plan"),
        ("io.parquet", "_STATS_CACHE"),
        ("_shuffle", "divisions_lru"),
        ("_repartition", "mem_usages_lru"),
    ):
        loaded = sys.modules.get(f"dask.dataframe.dask_expr.{module}")
        with contextlib.suppress(AttributeError):
            cache = getattr(loaded, name)
            getattr(cache, "data", cache).clear()
    with contextlib.suppress(KeyError, AttributeError):
        sys.modules["dask_cudf.io.parquet"].CudfReadParquetFSSpec._STATS_CACHE.clear()
