"""Applies one change, and measures before and after side by side."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gpuscale.analysis.report.answers import same_answer
from gpuscale.analysis.report.build import build_report
from gpuscale.analysis.report.compare import compare
from gpuscale.analysis.report.selection import counted, failures
from gpuscale.experiments.sweep import run_sweeps
from gpuscale.model.codes import Code
from gpuscale.model.errors import GpuscaleError, InputError
from gpuscale.model.finding import Finding
from gpuscale.model.report import Comparison, Point, Series, Tuning
from gpuscale.model.run import StoredRun
from gpuscale.model.setting import Setting
from gpuscale.model.spec import Spec
from gpuscale.render.progress import Progress
from gpuscale.store.atomic import write_text
from gpuscale.store.folders import new_folder, require_unused
from gpuscale.store.secrets import REDACTED
from gpuscale.store.settings import merged, validated
from gpuscale.workloads.jobs import SetupFunction, find_job

CLUSTER_SETTINGS = (Setting.SHUFFLE, Setting.TRANSPORT, Setting.MEMORY_LIMIT, Setting.THREADS)
LEAST_REPEATS = 5


def with_setting(values: dict[str, Any], setting: str, value: Any) -> dict[str, Any]:
    """Any setting that is not the cluster's is a parameter of the job."""
    if setting.startswith("gpu."):
        return merged(values, {"gpu": {setting.removeprefix("gpu."): value}})
    name = setting.removeprefix("params.")
    return merged(
        values, {name: value} if setting in CLUSTER_SETTINGS else {"params": {name: value}}
    )


def _target(run: StoredRun, workload: str | None, workers: int | None) -> tuple[Series, Point]:
    """The largest size of the series that has a change to try, or else that lost most."""
    points = [
        (series, point)
        for series in build_report(run).series
        for point in series.measured
        if workload in (None, series.workload) and workers in (None, point.workers)
    ]
    if not points:
        raise InputError(f"{run.path} has no measured point for that workload and worker count.")

    def rank(pair: tuple[Series, Point]) -> tuple[bool, int, float]:
        point = pair[1]
        return bool(point.advice and point.advice.setting), point.workers, point.lost_seconds or 0

    return max(points, key=rank)


def compare_sides(before: StoredRun, after: StoredRun, setting: str) -> Comparison:
    """Raises GpuscaleError if a side failed, or if the change made a built-in's answer wrong."""
    for side in (before, after):
        for failure in failures(side, 0):
            raise GpuscaleError(f"The job failed in {side.path}: {failure.reason}")
    comparison = compare(before, after)
    old, new = (side.trials[counted(side, 0)[0].trials[0]].answer for side in (before, after))
    if not (old and new) or same_answer(old, new):
        return comparison
    message = f"The job returned a different result after the change of {setting}."
    if after.info.series[0].builtin and setting.removeprefix("params.") in set(Setting):
        raise GpuscaleError(f"{message} Its time does not count. The run is in {after.path}.")
    fix = "Unless the job is random, the two sides are not doing the same work."
    finding = Finding(code=Code.ANSWER_DIFFERS, message=message, fix=fix)
    return comparison.model_copy(update={"findings": (*comparison.findings, finding)})


def tune(
    run: StoredRun,
    progress: Progress,
    change: tuple[str, Any] | None = None,
    workload: str | None = None,
    workers: int | None = None,
    repeats: int | None = None,
    out: Path | None = None,
    functions: Sequence[Callable[..., Any]] = (),
) -> Tuning:
    """Try the run's own advice, or the given change."""
    if run.info.once:
        raise InputError(
            f"{run.path} is one run on the job's own cluster, which tune cannot start again. "
            "Sweep the job first; or make the change, run it again and use compare."
        )
    series, point = _target(run, workload, workers)
    advice, stored = point.advice, run.info.spec
    if change is None and not (advice and advice.setting):
        why = f"Its advice is not a setting: {advice.text}" if advice else "It has no advice."
        raise InputError(
            f"Nothing to tune in {run.path}. {why} Name a change with --set KEY=VALUE."
        )
    if stored.scaling == "weak" or REDACTED in stored.model_dump_json():
        raise InputError(
            "tune repeats a strong-scaling run from its stored config, and this one is weak or "
            "held secrets. Sweep twice and use compare."
        )
    own = advice if advice and change in (None, (advice.setting, advice.value)) else None
    setting, value = change or (str(own and own.setting), own and own.value)
    if setting.startswith("gpu.") and not (series.device == "gpu" and stored.cluster.local):
        raise InputError(
            f"{setting} applies only to GPU workers that gpuscale starts, and {run.path} has none."
        )
    names = [name for name in stored.workloads if find_job(name).name == series.workload]
    script = stored.script if Path(stored.script or "").name == series.workload else None
    setups = [each for each in functions if isinstance(each, SetupFunction)]
    functions = [each for each in functions if getattr(each, "__name__", None) == series.workload]
    if not (names or functions or script):
        raise InputError(f"{series.workload} was a function in a process that has ended.")
    plan = next(each for each in run.info.series if each.workload == series.workload)
    takes = plan.parameters
    folder = out or new_folder("tune")
    require_unused(folder)
    repeats = repeats or max(stored.repeats, LEAST_REPEATS)
    values = stored.model_dump(exclude={"criteria", "time_unsynced", "performance_report"}) | {
        "workload": [] if functions else names,
        "script": script,
        "script_args": stored.script_args if script else (),
        "params": {k: v for k, v in stored.params.items() if k in takes or "**" in takes},
        "device": series.device,
        "transport": series.transport,
        "workers": point.workers,
        "repeats": repeats,
        "rounds": max(stored.rounds, 3),
    }
    if len(stored.dataset) > 1 and point.data:
        values |= {"dataset": [], "data": point.data.source}
    sides = {"before": values, "after": with_setting(values, setting, value)}
    specs = [validated(Spec, v | {"out": str(folder / side)}, "tune") for side, v in sides.items()]
    before, after = run_sweeps(specs, progress, functions=[*functions, *setups])
    comparison = compare_sides(before, after, setting)
    result = comparison.series[0].points[0]
    tuning = Tuning(
        series=comparison.series[0].before,
        workers=point.workers,
        setting=setting,
        value=value,
        reason=own.text if own else "You asked for this change.",
        expected_gain_seconds=own.gain_seconds if own else None,
        observed_gain_seconds=result.before_seconds - result.after_seconds,
        helped=result.result == "faster",
        comparison=comparison,
    )
    write_text(folder / "tuning.json", tuning.model_dump_json(indent=1))
    return tuning
