"""Looks inside fused tasks, so that each part's time can go to the line that made it.

It reads Dask's private task structure. A task that it cannot read counts as one part.
"""

from collections.abc import Iterator
from graphlib import TopologicalSorter
from typing import Any

RUNS_PARTS = "execute_graph"
"""Dask's function that runs the parts of a fused task, with the current one in its local `key`."""


Part = tuple[str, int, bool]
"""Its name, how many of the task's inputs it depends on, and whether it is one of a set of partitions."""


def name_of(key: Any) -> str:
    """The name of the layer or expression that a key belongs to."""
    return str(key[0] if type(key) is tuple and key else key)


def _fused(task: Any) -> bool:
    return getattr(getattr(task, "func", None), "__name__", "") == "_execute_subgraph"


def _parts(
    key: Any, task: Any, reach: dict[Any, set[Any]], indexed: bool = False
) -> Iterator[Part]:
    """`reach` maps keys to the inputs behind them, and gains this one."""

    def behind(node: Any) -> set[Any]:
        keys = node.dependencies if hasattr(node, "dependencies") else [getattr(node, "key", None)]
        return set().union(*(reach.get(each, ()) for each in keys))

    reach[key], indexed = behind(task), indexed or type(key) is tuple
    if not _fused(task):
        yield name_of(key), len(reach[key]), indexed
        return
    graph, _, names, *given = task.args
    inner = {name: behind(node) for name, node in zip(names, given, strict=False)}
    order = TopologicalSorter({name: node.dependencies for name, node in graph.items()})
    for name in order.static_order():
        if name in graph:
            yield from _parts(name, graph[name], inner, indexed)


def fused_parts(worker: Any, key: Any) -> list[Part]:
    """In the order in which they run. Empty if the task is not fused."""
    try:
        task = worker.state.tasks[key].run_spec
        if not _fused(task):
            return []
        return list(_parts(key, task, {each: {each} for each in task.dependencies}))
    except Exception:
        return []
