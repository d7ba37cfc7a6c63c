"""After a job, and off its clock: its answer, the code that it ran and the bytes that it read."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from gpuscale.answers.answer import Produced, answer_of
from gpuscale.answers.copies import Copies
from gpuscale.answers.files import Content, Written
from gpuscale.capture.cells import cell_name
from gpuscale.capture.data_files import data_files
from gpuscale.capture.probes.writes import is_data, rows_of_the_job, stamp_of, stamps_after
from gpuscale.capture.recording.call_tree import is_users
from gpuscale.capture.recording.output_watch import Outputs
from gpuscale.capture.recording.raw_events import RawEvents
from gpuscale.core.answer import Answer
from gpuscale.privacy.bare_source import source_fingerprint

Known = dict[Any, Content]
"""The contents of files that earlier trials wrote."""
CLOCK_TICK = 0.02
"""Seconds by which the time of a file can lag behind the clock."""


def _opened(raw: RawEvents | None, writes: bool) -> dict[str, float]:
    """By the job's tasks, with their sizes."""
    rows = (row for events in raw.workers.values() for row in events["opened"]) if raw else ()
    return {os.path.realpath(path): size for _, path, wrote, size in rows if wrote == writes}


def _written(outputs: Outputs, raw: RawEvents | None) -> dict[str, Written]:
    """Libraries in C write unseen, so data files that are new count too, here or beside the others."""
    events = [*outputs.file_events, *((0.0, "create", path, None) for path in _opened(raw, True))]
    events = rows_of_the_job(events)
    seen = {path for _, action, path, _ in events if action in ("create", "append", "update")}
    read = {path for _, action, path, _ in events if action == "read"} | {*_opened(raw, False)}
    first = {path: (action, stamp) for _, action, path, stamp in reversed(events)}
    near = data_files(os.path.realpath(outputs.folder)) | stamps_after(events)
    found = {}
    for path, stamp in near.items():
        if (
            stamp
            and stamp[2] > outputs.began - CLOCK_TICK * (path in seen)
            and os.path.isfile(path)
        ):
            action, before = first.get(path, ("", None))
            offset = before[0] if before and action == "append" and before[0] <= stamp[0] else 0
            found[path] = Written(offset, path in read)
    return found


def read_bytes(outputs: Outputs, raw: RawEvents) -> int:
    rows = outputs.file_events
    sizes: dict[str, float] = {p: s[0] for _, a, p, s in rows if a == "read" and s and is_data(p)}
    return int(sum(size for size in (sizes | _opened(raw, False)).values() if size > 0))


@lru_cache(maxsize=4096)
def _of_file(file: str, stamp: object) -> str:
    return source_fingerprint(Path(file).read_bytes())


def _code(outputs: Outputs, raw: RawEvents) -> Iterator[tuple[str, str]]:
    """Files are named by their modules, so that two checkouts can be compared."""
    modules = {n: f for events in raw.workers.values() for n, f in events["modules"].items()}
    modules |= outputs.modules
    for file in outputs.sources.keys() - modules.values():  # Python forgets an ended script's.
        modules[Path(file).stem.replace(".", "")] = file
    for module, file in sorted(modules.items()):
        if is_users(file, module, outputs.packages) and not module.startswith("__mp_main__"):
            depth = module.count(".") + 1 + file.endswith("__init__.py")
            with contextlib.suppress(OSError):  # It is on another host.
                yield "/".join(Path(file).parts[-depth:]), _of_file(file, stamp_of(file))
    if cells := sorted(text for file, text in outputs.sources.items() if cell_name(file)):
        yield "cells", source_fingerprint("\n".join(cells).encode(errors="replace"))


def produced_by(outputs: Outputs, raw: RawEvents | None) -> Produced:
    """There are no `raw` events of a job that used no cluster."""
    folder, written = os.path.realpath(outputs.folder), _written(outputs, raw)
    return Produced(outputs.copied, written, folder, outputs.began, outputs.ended, outputs.pid)


def job_facts(
    outputs: Outputs | None, raw: RawEvents, known: Known | None = None
) -> dict[str, Any]:
    """As fields of a Trial. There are none without `outputs`."""
    if not outputs:
        return {}
    return {
        "answer": answer_of(produced_by(outputs, raw), known),
        "code": dict(_code(outputs, raw)),
        "read_bytes": read_bytes(outputs, raw),
    }


def answer_returned(value: Any) -> Answer:
    """Of a job that produces nothing else."""
    with tempfile.TemporaryDirectory(prefix="gpuscale-") as folder:
        (copies := Copies(os.path.join(folder, "copies"))).add("returned", "", value)
        return answer_of(Produced(copies.close(), {}, folder, time.time(), time.time()))
