"""Taps on Dask's and cuDF's private API, for what only a GPU worker records."""

import itertools
import sys
import threading
from collections.abc import Callable, Container
from time import monotonic
from typing import Any

from gpuscale.capture.probes.cupti_activity import thread_id
from gpuscale.capture.probes.fusion import RUNS_PARTS, name_of
from gpuscale.capture.probes.patches import Patches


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


def tap_fused_parts(patches: Patches, log: list[tuple[int, float, str]]) -> None:
    """Log (thread, time, name) as each part of a fused task ends.

    A part can launch a second of kernels between two samples of its stack.
    """
    module: Any = sys.modules.get("dask._task_spec")
    execute = getattr(module, RUNS_PARTS, None)

    class Results(dict[Any, Any]):
        def __bool__(self) -> bool:  # Dask would replace an empty one.
            return True

        def __setitem__(self, key: Any, value: Any) -> None:
            log.append((thread_id(), monotonic(), name_of(key)))
            super().__setitem__(key, value)

    def timed_parts(graph: Any, cache: Any = None, keys: Any = None) -> Any:
        try:
            return execute(graph, Results() if cache is None else cache, keys)  # type: ignore[misc]
        except BaseException as error:  # The job may print its traceback.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    if execute and execute.__code__.co_varnames[:3] == ("dsk", "cache", "keys"):
        patches.put(module, RUNS_PARTS, timed_parts)


def cudf_spill_statistics() -> Any:
    module = sys.modules.get("cudf.core.buffer.spill_manager")
    manager = module.get_global_manager() if module else None
    return manager.statistics if manager else None


def tap_cudf_spills(
    patches: Patches, log: list[tuple[Any, ...]], task_threads: Container[int]
) -> None:
    """Log (kind, start, stop, bytes) when cuDF spills outside a task, as to receive a frame."""
    statistics = cudf_spill_statistics()
    if statistics is None or "log_spill" in vars(statistics):
        return
    count = statistics.log_spill

    def tapped(src: str, dst: str, nbytes: int, time: float) -> None:
        if threading.get_ident() not in task_threads:
            now = monotonic()
            log.append(("spill-cudf", now - time, now, nbytes))
        count(src, dst, nbytes, time)

    patches.put(statistics, "log_spill", tapped)
