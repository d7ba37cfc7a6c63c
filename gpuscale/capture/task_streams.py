"""Reads the task stream out of a Dask performance report, without running anything in it."""

import base64
import html
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from dask.utils import key_split

from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.files.text import read_text
from gpuscale.core.finding import Finding
from gpuscale.core.trace import Trace, TraceInfo, WorkerInfo, table

MAX_BYTES = 512 * 2**20
MAX_DEPTH = 200
MAX_WORKERS = 10_000
MAX_RECTANGLES = 2_000_000
COLUMNS = ("start", "duration", "name", "worker")
DASK_BUFFER = 100_000
_ACTION = re.compile(r"(transfer|disk-write|disk-read|deserialize)-")
_DOCUMENT = re.compile(r"""<script[^>]{0,200}application/json[^>]{0,200}>|docs_json\s*=\s*['"]?""")
LIMITS = Finding(
    code=Code.STREAM_ONLY,
    message="A task stream cannot show I/O inside tasks, waits for a core, P2P traffic or "
    "dependencies: they count as computing or as gaps, and times without a cause are estimates.",
    fix="Run the job under gpuscale.record to see them.",
)


def _documents(text: str) -> Iterator[Any]:
    """Bokeh embeds its documents in a JSON script element, or assigns them to `docs_json`."""
    position = 0
    while found := _DOCUMENT.search(text, position):
        end = text.find("</script", found.end())
        position = len(text) if end < 0 else end
        body = text[found.end() : position].strip()
        candidates = [html.unescape(body)] if body.startswith("{") else []
        if candidates and found[0].endswith("'"):  # Inside a JavaScript string.
            candidates.insert(0, re.sub(r"\\([\\'])", r"\1", candidates[0]))
        for candidate in candidates:
            try:
                yield json.JSONDecoder().raw_decode(candidate)[0]
                break
            except ValueError:
                continue


def _objects(document: Any) -> Iterator[dict[str, Any]]:
    stack = [(document, 0)]
    while stack:
        value, depth = stack.pop()
        if depth > MAX_DEPTH:
            raise RecursionError
        if isinstance(value, dict):
            if value.get("type") == "map" and isinstance(value.get("entries"), list):
                pairs = (each for each in value["entries"] if isinstance(each, list))
                value = {str(pair[0]): pair[1] for pair in pairs if len(pair) == 2}
            yield value
            value = value.values()
        stack.extend((inner, depth + 1) for inner in value if isinstance(inner, dict | list))


def _column(value: Any) -> Any:
    """A plain list, or one of Bokeh's encodings of an array."""
    if isinstance(value, list):
        return value
    packed = value.get("__ndarray__") or value["array"]
    if isinstance(packed, list):
        return packed
    raw = base64.b64decode(packed if isinstance(packed, str) else packed["data"])
    if raw.startswith(b"\x1f\x8b\x08"):
        raw = zlib.decompressobj(wbits=31).decompress(raw, 8 * (MAX_RECTANGLES + 1))
    if len(raw) > MAX_RECTANGLES * min(np.dtype(value["dtype"]).itemsize, 8):
        raise ValueError(f"it has more than the limit of {MAX_RECTANGLES:,} intervals")
    order = ">" if value.get("order") == "big" else "<"
    return np.frombuffer(raw, np.dtype(value["dtype"]).newbyteorder(order)).astype(float)


def _rectangles(text: str) -> tuple[pd.DataFrame, dict[str, int]]:
    """The task stream's rectangles, and the worker and thread counts in the report's summary."""
    streams, summary = [], {}
    for document in _documents(text):
        for each in _objects(document):
            if all(name in each for name in COLUMNS):
                names = (name for name in (*COLUMNS, "key", "worker_thread") if name in each)
                streams.append(pd.DataFrame({name: _column(each[name]) for name in names}))
            elif isinstance(each.get("text"), str) and "Performance Report" in each["text"]:
                counts = re.findall(r"(Workers|Threads): (\d{1,6})\b", each["text"])
                summary = {name: int(count) for name, count in counts}
    return max(streams, key=len, default=pd.DataFrame()), summary


def _is_overhead(name: str, key: str) -> bool:
    """Whether the prefix is Dask's, rather than part of a task called, say, transfer-funds."""
    task = key_split(key).strip("'\"")
    return bool(_ACTION.match(name)) and name != task


def _most_at_once(rows: pd.DataFrame) -> int:
    # Rounding and Dask's drifting clock correction make neighbours overlap a little.
    margin = np.minimum((rows["stop"] - rows["start"]).to_numpy() / 2, 0.05)
    start, stop = np.sort(rows["start"] + margin), np.sort(rows["stop"] - margin)
    return int(
        (np.arange(1, len(start) + 1) - np.searchsorted(stop, start, "right")).max(initial=1)
    )


def _findings(rows: pd.DataFrame, span: float) -> list[Finding]:
    findings = [LIMITS]
    backwards = rows["start"] - rows["stop"]
    if backwards.max() > max(0.002, 0.01 * span):
        findings.append(
            Finding(
                code=Code.CLOCK_SKEW,
                severity="unsound",
                message=f"The workers' clocks disagree: {(backwards > 0).sum()} intervals end "
                f"before they start, by up to {backwards.max():.2f} s.",
                fix="Synchronise the hosts' clocks, or use gpuscale.record, which corrects them.",
            )
        )
    if (rows["action"] == "compute").sum() >= DASK_BUFFER:
        message = f"Dask keeps the last {DASK_BUFFER} tasks, so this may be only the run's end."
        findings.append(Finding(code=Code.TRUNCATED, message=message))
    return findings


def _trace(rows: pd.DataFrame, summary: dict[str, int]) -> Trace:
    # `start` is the middle of the interval, in milliseconds.
    middle, duration = (rows[name].astype(float) / 1000 for name in ("start", "duration"))
    if not np.isfinite(middle + duration).all():
        raise ValueError("times are missing")
    middle -= (middle - duration.abs() / 2).min()
    rows = rows.assign(start=middle - duration / 2, stop=middle + duration / 2)
    rows["name"] = rows["name"].map(str)
    rows["key"] = rows["key"].map(str) if "key" in rows else ""
    rows["action"] = [
        match[1] if (match := _ACTION.match(name)) and _is_overhead(name, key) else "compute"
        for name, key in zip(rows["name"], rows["key"], strict=True)
    ]
    rows["worker"], addresses = pd.factorize(rows["worker"].map(str), sort=True)
    span = float(rows[["start", "stop"]].max().max())
    tasks = rows[rows["action"] == "compute"].sort_values("start").reset_index(drop=True)
    count = max(len(addresses), summary.get("Workers", 0))
    if tasks.empty or not span > 0 or count > MAX_WORKERS:
        raise ValueError(f"it has no tasks, or more than {MAX_WORKERS} workers")

    findings = _findings(rows, span)
    threads = max(_most_at_once(each) for _, each in tasks.groupby("worker"))
    if summary.get("Workers", 0) >= len(addresses) and summary.get("Threads"):
        threads = max(round(summary["Threads"] / count), 1)
    else:
        message = "Workers and threads are counted from the tasks, so wholly idle ones are missed."
        findings.append(Finding(code=Code.SIZE_INFERRED, message=message))
    names = [*addresses, *(f"idle-{index}" for index in range(count - len(addresses)))]
    row_of = pd.Series(tasks.index, tasks["key"]).groupby(level=0).last()
    moved = rows[rows["action"] == "transfer"]
    moved = moved.assign(task=moved["key"].map(row_of).fillna(-1), source=-1, nbytes=np.nan)
    kinds = {"disk-write": "spill-disk", "disk-read": "unspill-disk"}
    stalls = rows[rows["action"].isin(list(kinds))]
    unknown = dict.fromkeys(("submitted", "cpu", "core_wait", "sync", "nbytes"), np.nan)
    frames = {
        "tasks": tasks.assign(group=tasks["name"], pinned=False, **unknown),
        "fetches": moved,
        "transfers": moved,
        "stalls": stalls.assign(kind=stalls["action"].map(kinds), nbytes=np.nan),
    }
    info = TraceInfo(
        seconds=span,
        workers=tuple(WorkerInfo(address=name, threads=threads) for name in names),
        stream_only=True,
        findings=tuple(findings),
    )
    return Trace(info, {name: table(name, frame) for name, frame in frames.items()})


def parse_task_stream(text: str, source: str) -> Trace:
    try:
        rows, summary = _rectangles(text)
        if not rows.empty:
            return _trace(rows, summary)
    except RecursionError:
        raise InputError(f"{source} is nested deeper than the limit of {MAX_DEPTH}.") from None
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, zlib.error) as error:
        raise InputError(f"The task stream in {source} is damaged: {error}.") from None
    raise InputError(
        f"{source} holds no task stream, or an empty or cut-off one. Give the HTML written by "
        "distributed.performance_report or by get_task_stream(plot='save')."
    )


def read_task_stream(path: str | Path) -> Trace:
    return parse_task_stream(read_text(path, "performance report", MAX_BYTES), str(path))
