"""The run folder: `run.json`, and under `trials/` a folder for each finished trial."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from gpuscale.core.counts import counts_of, kernel_share
from gpuscale.core.errors import InputError
from gpuscale.core.files.atomic import PARTIAL, atomically, remove, write_text
from gpuscale.core.run import RUN_FORMAT, RunInfo, StoredRun, Trial
from gpuscale.core.trace import SCHEMAS, Trace, TraceInfo, table
from gpuscale.privacy.fingerprints import keyed_hashes
from gpuscale.run.store.folders import LOCK, UNRECORDED, require_unused

M = TypeVar("M", bound=BaseModel)


class _TraceFile(TraceInfo):
    rows: dict[str, int]
    """By table. An empty table has no file, so this tells it from a lost one."""


def _damaged(path: Path, why: object) -> InputError:
    run = next((each for each in path.parents if (each / "run.json").exists()), path.parent)
    fix = "Restore it from a copy"
    if path.parent != run:
        fix += f", or delete {path.parent} and continue the sweep with --resume"
    return InputError(f"The run {run} is damaged: {path.name} {why}. {fix}.")


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise _damaged(path, f"cannot be read ({error.strerror})") from None
    except (ValueError, RecursionError):
        raise _damaged(path, "is not JSON") from None


def _record(model: type[M], path: Path) -> M:
    try:
        return model.model_validate(_read_json(path))
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise _damaged(path, f"has a missing or wrong value at {where or 'its top'}") from None


def _column(file: pq.ParquetFile, name: str, kind: str) -> Any:
    """Tables can have millions of rows, so their numbers are never in memory twice."""
    if kind not in ("int64", "float64"):
        column = file.read([name], use_threads=False).to_pandas(use_threads=False)[name]
        return column if column.dtype == kind else column.astype(kind)
    values, done = np.empty(file.metadata.num_rows, kind), 0
    for batch in file.iter_batches(columns=[name], use_threads=False):
        values[done : done + len(batch)] = batch[name].to_numpy(zero_copy_only=False)
        done += len(batch)
    if done != len(values):
        raise ValueError(name)
    return values


class _Tables(Mapping[str, pd.DataFrame]):
    """Reads each table when it is first needed."""

    def __init__(self, folder: Path, rows: dict[str, int]) -> None:
        self.folder, self.rows = folder, rows
        self.read: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self.read:
            self.read[name] = self._load(name) if self.rows.get(name) else table(name)
        return self.read[name]

    def _load(self, name: str) -> pd.DataFrame:
        path = self.folder / f"{name}.parquet"
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                columns = {each: _column(file, each, kind) for each, kind in SCHEMAS[name].items()}
            frame = pd.DataFrame(columns, copy=False)
        except (OSError, pa.ArrowException, KeyError, ValueError):
            raise _damaged(path, "is missing or corrupt") from None
        if len(frame) != self.rows[name]:
            raise _damaged(path, f"has {len(frame)} rows, not {self.rows[name]}")
        return frame

    def __iter__(self) -> Iterator[str]:
        return iter(SCHEMAS)

    def __len__(self) -> int:
        return len(SCHEMAS)


def _trial_folder(run: Path, number: int) -> Path:
    return run / "trials" / f"{number:06d}"


def read_trace(run: Path, trial: int) -> Trace:
    """Raises InputError if its header is damaged, and for a table when that is first read."""
    folder = _trial_folder(run, trial)
    header = _record(_TraceFile, folder / "trace.json")
    return Trace(header, _Tables(folder, header.rows))


def open_run(path: str | Path) -> StoredRun:
    """Raises InputError if this is no run, a damaged one, or one of a newer format."""
    folder = Path(path).expanduser()
    folder = folder.parent if folder.name == "run.json" else folder
    if not (folder / "run.json").is_file():
        near = [*sorted(folder.glob("*/run.json"))[-3:], *folder.parent.glob("run.json")]
        fix = " or ".join(str(each.parent) for each in near) or "a sweep's --out folder"
        raise InputError(f"{path} is not a run: it has no run.json. Give {fix}.")
    content = _read_json(folder / "run.json")
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > RUN_FORMAT:
        raise InputError(
            f"{path} has the newer run format {version}; this gpuscale reads up to {RUN_FORMAT}. "
            "Upgrade gpuscale."
        )
    if version != RUN_FORMAT:
        raise _damaged(folder / "run.json", "names no format version")
    info = _record(RunInfo, folder / "run.json")
    if "data_check" not in info.spec.model_fields_set:  # A run without the key hashed all its data.
        info = info.model_copy(update={"spec": info.spec.model_copy(update={"data_check": "full"})})
    trials = {
        int(each.name): _record(Trial, each / "trial.json")
        for each in sorted((folder / "trials").glob("*"))
        if each.name.isdigit()
    }

    return StoredRun(folder, info, trials, partial(read_trace, folder))


class RunWriter:
    """The one process that may add to a run. The lock dies with the process."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self.lock = FileLock(folder / LOCK, timeout=0)
            self.lock.acquire()
        except Timeout:
            raise InputError(f"Another sweep is using {folder}. Choose another --out.") from None
        except OSError as error:
            raise InputError(f"Cannot use {folder} for the run: {error.strerror}.") from None
        for leftover in (*folder.glob(f"{PARTIAL}*"), *folder.glob(f"trials/{PARTIAL}*")):
            remove(leftover)
        numbers = [int(each.name) for each in folder.glob("trials/*") if each.name.isdigit()]
        self.next = max(numbers, default=-1) + 1

    def begin(self, info: RunInfo) -> None:
        require_unused(self.folder)
        write_text(self.folder / "run.json", info.model_dump_json(indent=1))
        remove(self.folder / UNRECORDED)

    def add(self, trial: Trial, trace: Trace | None) -> None:
        if trace is not None:
            counts, share = counts_of(trace, trial.read_bytes), kernel_share(trace)
            trial = trial.model_copy(update={"counts": counts, "kernel_share": share})
        with atomically(_trial_folder(self.folder, self.next)) as folder:
            folder.mkdir()
            (folder / "trial.json").write_text(trial.model_dump_json(), encoding="utf-8")
            if trace is not None:
                rows = {name: len(trace[name]) for name in SCHEMAS}
                header = _TraceFile.model_validate(trace.info.model_dump() | {"rows": rows})
                (folder / "trace.json").write_text(header.model_dump_json(), encoding="utf-8")
                for name in filter(rows.get, rows):
                    frame = trace[name]
                    if name == "tasks":
                        frame = frame.assign(key=keyed_hashes(frame["key"]))
                    events = pa.Table.from_pandas(frame, preserve_index=False)
                    pq.write_table(
                        events.replace_schema_metadata(),
                        folder / f"{name}.parquet",
                        compression="zstd",
                        write_page_checksum=True,
                    )
        self.next += 1

    def close(self) -> None:
        self.lock.release()
