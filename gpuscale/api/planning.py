"""Decisions from measurements: layout, cost and autoscaling."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from gpuscale.api.plan_kinds import AutoscalePlan, CostPlan, LayoutStudy
from gpuscale.api.sources import Source, measured_in, readings_of, why_not_one_job
from gpuscale.capacity.autoscale.demand import SHAPES, shaped
from gpuscale.capacity.autoscale.results import Policy, Service
from gpuscale.capacity.autoscale.search import plan_autoscale
from gpuscale.capacity.cost import results as planning
from gpuscale.capacity.cost.catalogue import load_catalogue
from gpuscale.capacity.cost.ranking import plan_cost, trusted
from gpuscale.capacity.cost.results import Measurement, Needs
from gpuscale.capacity.tables.demand import read_demand
from gpuscale.capacity.tables.table import Reading
from gpuscale.config.settings import validated
from gpuscale.config.spec_files import read_config
from gpuscale.core.base import Settings
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import STAND_IN, Finding, no_effect
from gpuscale.core.progress import Progress
from gpuscale.core.run import RunInfo, SeriesPlan
from gpuscale.core.sentences import (
    option,
    sentence,
)
from gpuscale.core.spec import Count, Duration, Pause, Positive
from gpuscale.render.progress import progress_here
from gpuscale.studies.layout.results import LayoutSpec
from gpuscale.studies.layout.study import study_layouts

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


def plan(
    *sources: Source,
    workload: str | None = None,
    catalogue: str | Path | None = None,
    decimal: str | None = None,
    where: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    scaling: str | None = None,
    measured_only: bool = False,
    sizes: Sequence[float] | str | None = None,
    **needs: Any,
) -> CostPlan:
    """Cost each worker count, rank the instances, and recommend one. One that failed gets no price.

    - `sources`: one or more runs, or one table of timings as a CSV or .xlsx file or a pandas frame.
    - `workload`: which of a run's workloads. By default the first.
    - `catalogue`: a YAML file of instances, in place of the shipped one.
    - `decimal`: a table's decimal mark, where that is ambiguous.
    - `where`, `columns`, `sheet`: which of a table's rows, such as `{"step": "load"}`; which header
      is which column, such as `{"workers": "nodes"}`; and which sheet of a workbook.
    - `scaling`: `weak` if a table's work grows with its workers, and `strong` if it does not.
    - `measured_only`: predict no worker count that a run did not measure.
    - `sizes`: with `data_scale`, the size of each run's data, if the runs do not show it.
    - `needs`: price, jobs, deadline, budget, boot, spot_discount, quota and memory; and data_scale,
      to plan for so many times the data.

    Raises InputError for bad input, or if nothing was measured.

        gpuscale.plan(run, price=2.5, deadline="1h").recommendation
    """
    if not sources:
        raise InputError("plan needs a run or a table.")
    wanted = validated(Needs, needs, "plan")
    reading = Reading(decimal, sheet, columns or {}, where or {})
    measurements, findings, origins = measured_in(
        sources, workload, reading, scaling, not measured_only, (wanted.data_scale, sizes)
    )
    if decimal and not measurements[0].from_table:
        findings.append(no_effect("decimal", "it is for a table"))
    unlike = why_not_one_job(measurements, any_hardware=True)
    if (wanted.deadline or wanted.budget) and (unlike or not measurements[0].seconds):
        why = unlike or "Add a seconds column."
        raise InputError(f"A deadline or budget needs the time of one job. {why}")
    plan = plan_cost(measurements, load_catalogue(catalogue), wanted, findings, not unlike)
    unused = tuple(_unused_needs(plan, catalogue))
    plan = plan.model_copy(update={"findings": plan.findings + unused})
    result = CostPlan._of(plan, _jobs(origins))._reading(*sources, catalogue)
    result._origins, result._counts_gpus = origins, measurements[0].of_gpus
    result._why_unranked = unlike
    return result


def _jobs(origins: Mapping[str, tuple[RunInfo, SeriesPlan]]) -> tuple[str, ...]:
    """Their names, which a plan's sentences hold and an anonymous copy must not."""
    return tuple(s.workload for info, _ in origins.values() for s in info.series if not s.builtin)


def _unused_needs(plan: planning.CostPlan, catalogue: str | Path | None) -> Iterator[Finding]:
    unpriced = not (plan.candidates or any(each.cost_per_hour for each in plan.points))
    on_cards = plan.points[0].device not in ("cpu", "gpu", "unknown")
    reasons = {
        "jobs boot": "no job's time is known" * (plan.points[0].seconds is None),
        "quota deadline budget": "nothing is ranked" * (not plan.candidates),
        "spot_discount": "there is no price" * unpriced,
        "catalogue": "no instance of a catalogue is ranked" * (not plan.catalogue_date),
        "memory": "the workers' GPU memory is not known" * (not (plan.catalogue_date or on_cards)),
    }
    given = plan.needs.model_dump(exclude_defaults=True) | ({"catalogue": 1} if catalogue else {})
    for names, why in reasons.items():
        yield from (no_effect(name, why) for name in names.split() if why and name in given)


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


def _job_seconds(measured: list[Measurement], findings: list[Finding]) -> dict[int, float]:
    if why := why_not_one_job(measured):
        raise InputError(f"autoscale needs the timings of one job. {why}")
    if not measured[0].jobs_per_hour:
        fix = sentence(
            "Head it as in 'throughput (jobs/s)', add a seconds column, or give ",
            option("service_time"),
            ".",
        )
        if unit := measured[0].throughput_unit:
            raise InputError(
                f"The table's throughput is in {unit}, which does not say how long a job takes. {fix}"
            )
        message = "The table's throughput has no unit, and was read as jobs an hour."
        findings.append(Finding(code=Code.TABLE_READING, message=message, fix=fix))
    return {m.workers: 3600 * m.workers / (m.jobs_per_hour or m.throughput) for m in measured}


def _service(scenario: _Scenario, measured: list[Measurement], findings: list[Finding]) -> Service:
    """Adds what it had to assume to `findings`."""
    if scenario.service_time:
        seconds = {1: scenario.service_time}
        findings += [no_effect("The measured time of a job", "service_time replaces it")] * bool(
            measured
        )
    elif measured:
        seconds = _job_seconds(measured, findings)
    else:
        raise InputError("autoscale needs a run, a table of timings, or --service-time.")
    from_run = measured and not measured[0].from_table
    device = measured[0].device if measured else "unknown"
    if scenario.startup is None and not from_run:
        raise InputError("Give --startup, the time that a new worker takes to join, such as 90s.")
    return Service(
        seconds=seconds,
        startup_seconds=measured[0].startup_seconds
        if scenario.startup is None
        else scenario.startup,
        variability=scenario.variability,
        device=device if device in ("cpu", "unknown") else "gpu",
        stand_in=STAND_IN in findings,
    )


def autoscale(
    source: Source | None = None,
    *,
    demand: str | Path = "spike",
    workload: str | None = None,
    decimal: str | None = None,
    where: Mapping[str, Any] | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    **settings: Any,
) -> AutoscalePlan:
    """Simulate a scaling policy, and search for the cheapest that meets a p95 SLO.

    - `source`: a run or a table of timings. Without one, give `service_time` and `startup`.
    - `demand`: steady, daily, spike, or a CSV or .xlsx file.
    - `decimal`, `where`, `columns`, `sheet`: as for `plan`. With no table of timings, the last three
      are for the demand; and so are always the columns `time`, `date` and `rate`.
    - `settings`: the policy (signal, target, floor, ceiling, cooldown, interval, quota), and
      service_time, startup, variability, rate, duration, slo, price and seed.

    Raises InputError for bad input.

        gpuscale.autoscale(service_time="20s", startup="90s", slo="2m").summary
    """
    rules = {key: settings.pop(key) for key in Policy.model_fields if key in settings}
    scenario = validated(_Scenario, settings, "autoscale")
    reading, of_demand = readings_of(
        source, demand not in SHAPES, Reading(decimal, sheet, columns or {}, where or {})
    )
    measured, findings, origins = (
        measured_in([source], workload, reading) if source is not None else ([], [], {})
    )
    measured = [each for each in measured if each.from_table or each.source == measured[0].source]
    if measured and not scenario.service_time:
        measured = trusted(measured)
    findings += [no_effect("workload", "no run was given")] * bool(workload and source is None)
    tables = demand not in SHAPES or any(each.from_table for each in measured)
    findings += [no_effect("decimal", "it is for a table")] * bool(decimal and not tables)
    if rules.get("signal") == "fixed":
        findings += [
            no_effect(key, "the signal is fixed") for key in ("target", "cooldown") if key in rules
        ]
    service = _service(scenario, measured, findings)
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
    if known and (least := min(service.seconds)) > 1:
        message = f"Below {least} workers, efficiency is assumed to be as measured there."
        findings.append(Finding(code=Code.BEYOND_MEASURED, message=message))
    if any(each.cost_per_hour for each in measured):
        findings.append(
            no_effect("The table's cost", "autoscale counts worker-hours, at the given price")
        )
    if scenario.startup is None:
        message = "Start-up is that of a worker process; a new machine takes minutes more."
        findings.append(
            Finding(
                code=Code.PROCESS_STARTUP,
                message=message,
                fix=sentence("Give ", option("startup"), " for a new machine."),
            )
        )
    if demand in SHAPES:
        capacity = max(n / s for n, s in service.seconds.items()) if known else policy.ceiling / job
        rate = scenario.rate or capacity / 6
        usual = max(86400 if demand == "daily" else 3600, 500 / rate)
        load_over_time = shaped(
            str(demand), rate, scenario.duration or min(usual, SHAPED_JOBS / rate)
        )
    elif not Path(demand).exists():
        raise InputError(
            f"demand is {str(demand)!r}, but should be {', '.join(SHAPES)} or a table."
        )
    elif scenario.rate or scenario.duration:
        raise InputError("rate and duration shape a built-in demand; a table has its own.")
    else:
        load_over_time = read_demand(demand, of_demand)
    return AutoscalePlan._of(
        plan_autoscale(
            load_over_time, service, policy, slo, scenario.price, scenario.seed, findings
        ),
        (*_jobs(origins), *(each.source for each in measured)),
    )._reading(source, demand)
