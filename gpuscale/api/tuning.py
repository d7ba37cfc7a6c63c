"""Trying the settings that a run's remedies name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuscale.api.kinds import Tuning
from gpuscale.api.runs import Run, as_run
from gpuscale.config.settings import validated
from gpuscale.core.base import Record
from gpuscale.core.errors import InputError
from gpuscale.core.progress import Progress
from gpuscale.core.spec import Duration
from gpuscale.render.progress import progress_here
from gpuscale.studies import tune as tuning


class _Budget(Record):
    budget: Duration


def tune(
    run: Run | str | Path,
    change: Mapping[str, Any] | None = None,
    *,
    workload: str | None = None,
    workers: int | None = None,
    repeats: int | None = None,
    out: str | Path | None = None,
    progress: bool = True,
    budget: str | float = "10m",
    secrets: Mapping[str, Any] | None = None,
) -> Tuning:
    """Try the settings that the run's remedies name, in turn, and keep those that win.

    - `change`: one setting and its value, to try instead.
    - `workload`, `workers`: which point. By default the largest with a change to try.
    - `repeats`: on each side. By default at least 5.
    - `out`: the folder for the runs `before` and `after`, those of later changes, and the config.
    - `budget`: the first change is always tried, and a later one if it should end within this.
    - `secrets`: the values that the run did not store, such as `{"params.password": ...}`. A run
      that `sweep` has just returned still has them.

    Raises InputError if there is nothing to try, and GpuscaleError if the first change fails.

        gpuscale.tune(run, {"shuffle": "tasks"}).helped
    """
    if change is not None and len(change) != 1:
        raise InputError(f"tune tries one change at a time, not {dict(change)}.")
    source = as_run(run)
    result = tuning.tune(
        source._run,
        progress_here() if progress else Progress(),
        next(iter(change.items())) if change else None,
        workload,
        workers,
        repeats,
        Path(out) if out else None,
        source._functions,
        validated(_Budget, {"budget": budget}, "tune").budget,
        tuning.with_secrets(source._run, secrets) if secrets else source._given,
    )
    return Tuning._of(result, source._private)
