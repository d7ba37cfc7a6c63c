"""Reads CUPTI's records out of PyTorch profiler traces, one file for each rank."""

import contextlib
import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from dask.utils import format_bytes

from gpuscale.capture.device_table import device_table, joined
from gpuscale.capture.probes.device_log import DeviceLog, kind_of_call
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding
from gpuscale.core.trace import HOST_CALLS, Trace, TraceInfo, WorkerInfo, table

MAX_CHARACTERS = 16 * 2**30
MAX_GPUS = 1024
MAX_SECONDS = 31 * 86_400
BLOCK = 2**20
MAX_EVENT = 32 * BLOCK
TRIED_CUTS = 8
_GZIP = b"\x1f\x8b"
_BETWEEN_EVENTS = re.compile(r"\}\s*,\s*\{")
_COPY = re.compile(r"Memcpy (\w)to(\w)")
_DIRECTIONS = {"HD": "to-device", "HA": "to-device", "DH": "to-host", "AH": "to-host", "PP": "peer"}
_CATEGORIES = {"kernel": "kernel", "gpu_memcpy": "copy", "gpu_memset": "memset"}
_CATEGORIES |= {"memcpy": "copy", "memset": "memset"}  # Before PyTorch 1.13.
_CATEGORIES |= dict.fromkeys(("cuda_runtime", "cuda_driver", "runtime"), "call")
LIMITS = Finding(
    code=Code.PROFILER_TRACE,
    message="A profiler's trace has no tasks or lines, so reading and waiting for a core count as "
    "host code. A GPU's time runs from its first record to its last. A wait for a peer is told from "
    "the exchange only among the ranks that were given.",
)


class _Details(msgspec.Struct, gc=False):
    device: Any = None
    bytes: float = 0


class _Event(msgspec.Struct, gc=False):
    cat: Any = None
    name: Any = ""
    ts: float | None = None
    dur: float | None = None
    pid: Any = None
    args: _Details | None = None


class _Ranks(msgspec.Struct):
    rank: int | None = None


class _Piece(msgspec.Struct, rename="camel"):
    trace_events: list[_Event]
    distributed_info: _Ranks | None = None
    base_time_nanoseconds: int = 0


@contextlib.contextmanager
def _opened(path: str | Path) -> Iterator[io.TextIOWrapper]:
    with open(path, "rb") as file:
        plain: Any = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file
        yield io.TextIOWrapper(plain, json.detect_encoding(plain.peek(4)), "replace", newline="")


def is_profiler_trace(path: str | Path) -> bool:
    """Whether it is JSON or gzipped. Dask's reports are neither. A pipe cannot be looked into."""
    try:
        if Path(path).is_file():
            with _opened(path) as text:
                if isinstance(text.buffer, gzip.GzipFile):
                    return True
                first = text.read(1024).lstrip()[:1]
                return first in ("{", "[") if first else Path(path).suffix.lower() == ".json"
    except (EOFError, zlib.error, gzip.BadGzipFile):
        return True
    except OSError:
        pass
    return False


def _pieces(text: io.TextIOWrapper) -> Iterator[_Piece]:
    """A trace may be larger than memory. Cut between two events, each part is a trace again.

    A cut inside an event leaves brackets or a string open, and so cannot pass for one.
    """
    decode, size = msgspec.json.Decoder(_Piece, strict=False).decode, 0
    held = text.read(BLOCK)
    while more := text.read(BLOCK):
        if (size := size + len(more)) > MAX_CHARACTERS:
            raise ValueError(f"it is larger than the limit of {format_bytes(MAX_CHARACTERS)}")
        cuts = list(_BETWEEN_EVENTS.finditer(held, max(len(held) - 2**16, 0)))
        for cut in cuts[: -TRIED_CUTS - 1 : -1]:
            with contextlib.suppress(msgspec.DecodeError):
                piece = decode(held[: cut.start() + 1] + "]}")
                held = '{"traceEvents":[' + held[cut.end() - 1 :]
                yield piece
                break
        if len(held := held + more) > MAX_EVENT:
            raise ValueError(f"no whole event ends within {format_bytes(MAX_EVENT)}")
    yield decode(held)


class _Rank(NamedTuple):
    rank: int | None
    origin: int
    """Nanoseconds on the host's clock, from which the logs count their seconds."""
    logs: dict[Any, DeviceLog]
    """By device."""


@lru_cache(64)
def _category(name: str | None) -> str | None:
    return _CATEGORIES.get(str(name).strip().lower())


@lru_cache(64)
def _copy_kind(name: str) -> str:
    found = _COPY.match(name)
    return _DIRECTIONS.get(found[1] + found[2], "on-device") if found else "on-device"


def _rank(pieces: Iterator[_Piece]) -> _Rank:
    """The host's calls go with the device of the first record. A rank has only one."""
    first, logs, rank, base, zero = DeviceLog(), dict[Any, DeviceLog](), None, 0, None
    calls: dict[str, int | None] = {}
    for piece in pieces:
        rank = piece.distributed_info.rank if piece.distributed_info else rank
        base = base or piece.base_time_nanoseconds
        for event in piece.trace_events:
            if (category := _category(event.cat)) == "call":
                if event.name not in calls:
                    kind = kind_of_call(event.name)
                    calls[event.name] = first.label(str(kind)) if kind in HOST_CALLS else None
                if (label := calls[event.name]) is None:
                    continue
            if category is None or event.ts is None or event.dur is None:
                continue
            zero = int(event.ts) if zero is None else zero
            start = (event.ts - zero) * 1e-6
            if not -math.inf < start <= (stop := start + event.dur * 1e-6) < math.inf:
                raise ValueError(f"an event has the duration {event.dur!r}")
            if category == "call":
                first.calls.fromlist([label or 0, 0, start, stop])
                continue
            details = event.args or _Details()
            device = event.pid if details.device is None else details.device
            if (log := logs.get(device)) is None:
                if len(logs) == MAX_GPUS:
                    raise ValueError(f"it has more than the limit of {MAX_GPUS:,} GPUs")
                log = logs[device] = DeviceLog() if logs else first
            if category == "kernel":
                log.records.fromlist([log.kernel(event.name), start, stop, 0, 0, 0])
            else:
                label = log.label(_copy_kind(event.name) if category == "copy" else category)
                pinned = details.bytes * ("Pinned" in event.name)
                log.records.fromlist([label, start, stop, 0, details.bytes, pinned])
        for log in {first, *logs.values()}:
            log.settle_if_full(wait=False)
    return _Rank(rank, base + 1000 * (zero or 0), logs)


def _read(path: str | Path) -> tuple[int | None, list[Any], int]:
    """The file's rank, the finished log of each of its GPUs, and their origin."""
    try:
        with _opened(path) as text:
            rank, origin, logs = _rank(_pieces(text))
    except msgspec.ValidationError as error:
        raise InputError(
            f"{path} is not a PyTorch profiler trace: {error}. Give the file that "
            "export_chrome_trace or tensorboard_trace_handler wrote."
        ) from None
    except (
        OSError,
        EOFError,
        zlib.error,
        ValueError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        why = getattr(error, "strerror", None) or error
        raise InputError(f"The trace {path} is damaged or cut off: {why}.") from None
    finished = [log.finish() for _, log in sorted(logs.items(), key=lambda item: str(item[0]))]
    if not finished:
        raise InputError(
            f"{path} has no kernel, copy or memset of a GPU. Profile with "
            "activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]."
        )
    return rank, finished, origin


def read_profiler_traces(paths: Sequence[str | Path]) -> Trace:
    """Each GPU becomes a worker, with one task from its first record to its last."""
    if len(paths) > MAX_GPUS:
        raise InputError(f"{len(paths):,} traces were given, and the limit is {MAX_GPUS:,}.")
    files = sorted(((*_read(path), path) for path in paths), key=lambda file: file[0] or 0)
    named: dict[int, str | Path] = {}
    for rank, *_, path in files:
        if rank is not None and named.setdefault(rank, path) != path:
            raise InputError(
                f"{named[rank]} and {path} are both of rank {rank}. Give one file for each rank of "
                "one job, or explain each by itself."
            )
    gpus = [
        (device_table(log, 0, (files[0][2] - origin) * 1e-9), path, rank)
        for rank, logs, origin, path in files
        for log in logs
    ]
    work = [rows[~rows["kind"].isin(HOST_CALLS)] for rows, *_ in gpus]
    start, stop = np.array([(rows["start"].min(), rows["stop"].max()) for rows in work]).T
    early, late = gpus[stop.argmin()][1], gpus[start.argmax()][1]
    if (stop <= start).any():
        raise InputError(f"The GPU's records in {gpus[(stop - start).argmin()][1]} take no time.")
    if (stop - start).max() > MAX_SECONDS:
        raise InputError(
            f"The GPU's records in {gpus[(stop - start).argmax()][1]} are over a month apart, so "
            "some have no valid time. Remove the events whose ts is 0, or profile again."
        )
    if start.max() >= stop.min() and early != late:
        raise InputError(
            f"{early} ends before {late} begins, so they are not of the same steps of one job. "
            "Explain each by itself."
        )
    zero, numbers = start.min(), np.arange(len(gpus))
    start, stop = start - zero, stop - zero
    device = (
        rows.assign(worker=n, task=n, **{t: rows[t] - zero for t in ("launched", "start", "stop")})
        for n, (rows, *_) in enumerate(gpus)
    )
    workers = (
        WorkerInfo(
            address=f"gpu-{n}",
            device_records="trace",
            rank=gpus[n][2],
            joined=start[n],
            left=stop[n],
        )
        for n in numbers
    )
    unknown = dict.fromkeys(("submitted", "cpu", "core_wait", "sync", "nbytes"), np.nan)
    tasks = {"key": "rank", "group": "rank", "worker": numbers, "start": start, "stop": stop}
    info = TraceInfo(
        seconds=stop.max(), workers=tuple(workers), stream_only=True, findings=(LIMITS,)
    )
    rows = {"tasks": table("tasks", tasks | unknown | {"pinned": True})}
    return Trace(info, rows | {"device": joined(device, info.seconds)})
