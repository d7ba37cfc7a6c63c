"""Decisions from measurements: layout, cost and autoscaling."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd

from gpuscale.api.kinds import AutoscalePlan, CostPlan, LayoutStudy
from gpuscale.api.recording import Recording
from gpuscale.api.runs import Run, load
from gpuscale.experiments.layout import study_layouts
from gpuscale.model.base import Settings
from gpuscale.model.codes import Code
from gpuscale.model.errors import InputError
from gpuscale.model.finding import STAND_IN, Finding
from gpuscale.model.planning import LayoutSpec, Measurement, Needs, Policy, Positive, Service
from gpuscale.model.spec import Count, Duration, Pause
from gpuscale.planning.autoscale import plan_autoscale
from gpuscale.planning.cost import plan_cost
from gpuscale.planning.demand import SHAPES, shaped
from gpuscale.planning.measurements import chosen_series, measurements_of, warnings
from gpuscale.render.progress import Progress, progress_here
from gpuscale.store.catalogues import load_catalogue
from gpuscale.store.config import read_config
from gpuscale.store.settings import validated
from gpuscale.store.tables import parse_timings, read_demand, read_timings

Source: TypeAlias = Run | Recording | str | Path | pd.DataFrame
SHAPED_JOBS = 10_000
"""A built-in demand lasts an hour, or a day if daily; but by default no longer than these jobs."""


def layout(
    config: str | Path = "layout",
    *,
    rewrite: str | Path | None = None,
    progress: bool = True,
    **settings: Any,
) -> LayoutStudy:
    """Sweep the same rows in each of the config's `layouts`, and rank them.

    - `config`: a sweep's config with a `layouts` section, or the name of a shipped one.
    - `rewrite`: a new folder for the data in the winning layout.
    - `settings`: config keys. They override `config`.

    Raises InputError for bad input, and GpuscaleError if the job fails in a layout.

        gpuscale.layout(data="rows", workers=[1, 2]).winner
    """
    values = read_config(config, settings) | {k: v for k, v in settings.items() if k == "layouts"}
    spec = validated(LayoutSpec, values, str(config))
    shown = progress_here() if progress else Progress()
    study = LayoutStudy._of(
        study_layouts(spec, shown, str(rewrite) if rewrite else None), (spec.data,)
    )
    study.save(Path(study.folder, "layout.json"))
    study.save(Path(study.folder, "report.html"))
    return study


def _run_of(source: Source) -> Run | None:
    """None for a table."""
    if isinstance(source, Run):
        return source
    if isinstance(source, pd.DataFrame):
        return None
    if isinstance(source, Recording):
        return source.run
    if not isinstance(source, str | Path):
        raise InputError(f"Give a run, a path or a pandas table, not a {type(source).__name__}.")
    return load(source) if Path(source).is_dir() or Path(source).name == "run.json" else None


def _measurements(
    sources: Sequence[Source], workload: str | None, decimal: str | None
) -> tuple[list[Measurement], list[Finding]]:
    runs = [each for each in map(_run_of, sources) if each is not None]
    if len(runs) < len(sources):
        if len(sources) > 1:
            raise InputError("Give one table, or one or more runs.")
        if isinstance(table := sources[0], pd.DataFrame):
            return parse_timings(table.to_csv(index=False), "The data frame", ".")
        return read_timings(str(table), decimal)
    measurements, findings, jobs = [], [], set()
    for run in runs:
        chosen = chosen_series(run._record, workload)
        if others := {s.workload for s in chosen} - {chosen[0].workload}:
            message = f"This is for {chosen[0].workload}; the run also has {', '.join(others)}."
            findings.append(Finding(code=Code.ONE_WORKLOAD, message=message, fix="See --workload."))
        workload = chosen[0].workload
        for series in (each for each in chosen if each.workload == workload):
            label = f"{workload} over {series.transport}" + f" ({run.path})" * (len(sources) > 1)
            measurements += measurements_of(run._record, series, label)
            findings += warnings(series)
            params = repr(run.config["params"])
            jobs |= {(point.data and point.data.digest, params) for point in series.measured[:1]}
    if len(jobs) > 1:
        raise InputError("These runs had different data or params, so their costs do not compare.")
    return measurements, list(dict.fromkeys(findings))


def plan(
    *sources: Source,
    workload: str | None = None,
    catalogue: str | Path | None = None,
    decimal: str | None = None,
    **needs: Any,
) -> CostPlan:
    """Cost each measured size, and rank the instances. A size that failed gets no price.

    - `sources`: one or more runs, or one table of timings as a CSV file or a pandas frame.
    - `workload`: which of a run's workloads. By default the first.
    - `catalogue`: a YAML file of instances, in place of the shipped one.
    - `decimal`: a table's decimal mark, where that is ambiguous.
    - `needs`: price, jobs, deadline, budget, boot, spot_discount, quota and memory.

    Raises InputError for bad input, or if nothing was measured.

        gpuscale.plan(run, price=2.5, deadline="1h").summary
    """
    if not sources:
        raise InputError("plan needs a run or a table.")
    wanted = validated(Needs, needs, "plan")
    measurements, findings = _measurements(sources, workload, decimal)
    if (wanted.deadline or wanted.budget) and not measurements[0].seconds:
        raise InputError("A deadline or budget needs a job's time. Add a seconds column.")
    return CostPlan._of(plan_cost(measurements, load_catalogue(catalogue), wanted, findings))


class _Scenario(Settings):
    service_time: Duration | None = None
    startup: Pause | None = None
    variability: Literal["exponential", "fixed"] = "exponential"
    rate: Positive | None = None
    duration: Duration | None = None
    slo: Duration | None = None
    price: Positive | None = None
    quota: Count | None = None
    seed: Count = 1


def _service(scenario: _Scenario, measured: list[Measurement], stand_in: bool) -> Service:
    if scenario.service_time:
        seconds = {1: scenario.service_time}
    elif measured:
        seconds = {each.workers: 3600 * each.workers / each.throughput for each in measured}
    else:
        raise InputError("autoscale needs a run, a table of timings, or --service-time.")
    from_run = measured and measured[0].device != "unknown"
    if scenario.startup is None and not from_run:
        raise InputError("Give --startup, the time that a new worker takes to join, such as 90s.")
    return Service(
        seconds=seconds,
        startup_seconds=measured[0].startup_seconds
        if scenario.startup is None
        else scenario.startup,
        variability=scenario.variability,
        device=("cpu" if measured[0].device == "cpu" else "gpu") if from_run else "unknown",
        stand_in=stand_in,
    )


def autoscale(
    source: Source | None = None,
    *,
    demand: str | Path = "spike",
    workload: str | None = None,
    decimal: str | None = None,
    **settings: Any,
) -> AutoscalePlan:
    """Simulate a scaling policy, and search for the cheapest that meets a p95 SLO.

    - `source`: a run or a table of timings. Without one, give `service_time` and `startup`.
    - `demand`: steady, daily, spike or a CSV file.
    - `settings`: the policy (signal, target, floor, ceiling, cooldown, interval, quota), and
      service_time, startup, variability, rate, duration, slo, price and seed.

    Raises InputError for bad input.

        gpuscale.autoscale(service_time="20s", startup="90s", slo="2m").summary
    """
    rules = {key: settings.pop(key) for key in Policy.model_fields if key in settings}
    scenario = validated(_Scenario, settings, "autoscale")
    measured, findings = (
        _measurements([source], workload, decimal) if source is not None else ([], [])
    )
    measured = [each for each in measured if each.source == measured[0].source]
    service = _service(scenario, measured, STAND_IN in findings)
    job = service.seconds[min(service.seconds)]
    slo = scenario.slo or 5 * job
    known = max(service.seconds) if measured and not scenario.service_time else None
    defaults = {
        "ceiling": known or 16,
        "target": {"utilization": 0.7, "latency": 0.7 * slo}.get(rules.get("signal", ""), 1),
        "interval": max(5.0, round(job / 10)),
    }
    policy = validated(Policy, defaults | rules, "autoscale")
    if scenario.quota and scenario.quota < policy.ceiling:
        policy = validated(Policy, policy.model_dump() | {"ceiling": scenario.quota}, "autoscale")
    if known and policy.ceiling > known:
        message = f"Above {known} workers, efficiency is assumed to stay as measured there."
        findings.append(Finding(code=Code.BEYOND_MEASURED, message=message))
    if scenario.startup is None:
        message = "Start-up is that of a worker process; a new machine takes minutes more."
        findings.append(Finding(code=Code.PROCESS_STARTUP, message=message, fix="Give --startup."))
    if demand in SHAPES:
        capacity = max(n / s for n, s in service.seconds.items()) if known else policy.ceiling / job
        rate = scenario.rate or capacity / 6
        usual = max(86400 if demand == "daily" else 3600, 500 / rate)
        load_over_time = shaped(
            str(demand), rate, scenario.duration or min(usual, SHAPED_JOBS / rate)
        )
    elif not Path(demand).exists():
        raise InputError(
            f"demand is {str(demand)!r}, but should be {', '.join(SHAPES)} or a CSV file."
        )
    elif scenario.rate or scenario.duration:
        raise InputError("rate and duration shape a built-in demand; a CSV has its own.")
    else:
        load_over_time = read_demand(demand, decimal)
    return AutoscalePlan._of(
        plan_autoscale(
            load_over_time, service, policy, slo, scenario.price, scenario.seed, findings
        )
    )
