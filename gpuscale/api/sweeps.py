"""Starting a sweep, or only listing its trials."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gpuscale.api.results import Finished
from gpuscale.api.runs import Run
from gpuscale.capture.probes.hidden_thread import HiddenThread
from gpuscale.config.settings import merged, validated
from gpuscale.config.spec_files import read_config
from gpuscale.core.errors import InputError
from gpuscale.core.progress import Progress
from gpuscale.core.spec import Price, Spec
from gpuscale.render.progress import progress_here
from gpuscale.run.driver.process import Drivers
from gpuscale.run.store.runs import open_run
from gpuscale.run.sweep.protocol import with_default_protocol
from gpuscale.run.sweep.trials import run_sweeps
from gpuscale.run.workloads.jobs import SetupFunction
from gpuscale.studies.dry_run import results as planned

Job = str | Callable[..., Any]


def split_workloads(workload: Job | Sequence[Job] | None) -> tuple[dict[str, Any], list[Any]]:
    """The settings for workloads given by name, and those given as functions."""
    if workload is None:
        return {}, []
    jobs = list(workload) if isinstance(workload, list | tuple) else [workload]
    return {"workload": [j for j in jobs if not callable(j)]}, list(filter(callable, jobs))


def sweep_spec(
    workload: Job | Sequence[Job] | None,
    config: str | Path | None,
    resume: bool,
    settings: dict[str, Any],
) -> tuple[Spec, list[Any]]:
    """What `sweep` is asked to do, and the jobs that were given as functions."""
    named, functions = split_workloads(workload)
    if callable(settings.get("setup")):
        functions.append(SetupFunction(settings["setup"]))
        settings["setup"] = None
    values = read_config(config, settings | named)
    if resume and not values.get("out"):
        raise InputError("--resume needs --out, the folder of the run to continue.")
    old = None
    if resume and Path(values["out"], "run.json").expanduser().exists():
        old = open_run(values["out"]).info.spec
        values = values if config else merged(old.model_dump(), values)
    spec = validated(Spec, with_default_protocol(values, old), str(config or "Settings"))
    return spec, functions


def sweep(
    workload: Job | Sequence[Job] | None = None,
    *,
    config: str | Path | None = None,
    resume: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Time a job at several worker counts, and store the run.

    - `workload`: a built-in's name, `"FILE.py:FUNC"`, `"MODULE:FUNC"`, a function, or a list of these.
    - `config`: a YAML file, or the name of a shipped one.
    - `resume`: run only what is missing in the folder `out`.
    - `progress`: whether to show it.
    - `settings`: config keys. They override `config`. `script="etl.py"` sweeps a whole file, with
      its `script_args`. `setup` may also be a function. Unless `repeats` is given, only as many
      trials run as the verdict needs. `budget="10m"` limits the time.

    Raises InputError for bad input and GpuscaleError for a failed check. A job that fails does not
    raise: its points have the status `failed`.

        run = gpuscale.sweep("groupby", workers=[1, 2], out="before")
    """
    spec, functions = sweep_spec(workload, config, resume, settings)
    return swept(spec, functions, resume, progress_here() if progress else Progress())


def swept(
    spec: Spec, functions: list[Any], resume: bool, shown: Progress, drivers: Drivers | None = None
) -> Run:
    """It ends any `drivers` while it makes the report."""
    run = Run(run_sweeps([spec], shown, resume, functions, drivers)[0], functions)
    run._given, ending = spec, HiddenThread((drivers or Drivers()).__exit__).start()
    try:
        run._write_page(shown)
    finally:
        ending.join()
    return run


class TrialPlan(Finished, planned.TrialPlan):
    """The trials that a sweep would run, and what is known of their time and cost."""


def dry_run(
    workload: Job | Sequence[Job] | None = None,
    *,
    config: str | Path | None = None,
    resume: bool = False,
    price: float | None = None,
    **settings: Any,
) -> TrialPlan:
    """The trials that `sweep` would run with these arguments. Nothing is run, made or stored.

    Times come from earlier runs of the same job in `gpuscale-runs`, or from the run to resume.
    `price` is that of one worker for an hour. Raises InputError for bad settings.

        gpuscale.dry_run("groupby", price=2.5).trials
    """
    from gpuscale.capacity.cost.ranking import cheapest_rental
    from gpuscale.studies.dry_run.trials import plan_trials

    spec, functions = sweep_spec(workload, config, resume, settings)
    price = validated(Price, {"price": price}, "dry run").price
    return TrialPlan._of(plan_trials(spec, functions, resume, price, cheapest_rental))
