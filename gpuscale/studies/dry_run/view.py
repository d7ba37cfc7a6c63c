"""What `sweep --dry-run` says."""

from collections.abc import Iterator

from gpuscale.core.finding import STAND_IN
from gpuscale.core.sentences import (
    option,
    paragraph,
    sentence,
)
from gpuscale.core.units import duration, listed, money, plural, worker_counts
from gpuscale.core.words import number
from gpuscale.render.blocks import Block, Table, Text
from gpuscale.studies.dry_run.results import TrialPlan


def _time(plan: TrialPlan) -> str:
    if plan.seconds is None:
        text = (
            "The time is not known, because not every worker count has run here before. A trial may take "
            f"up to the timeout of {duration(plan.timeout_seconds)}."
        )
    else:
        runs = listed(list(dict.fromkeys(each.run for each in plan.sizes if each.run)))
        more = f", or up to {duration(plan.most_seconds or 0)}" * (
            (plan.most_seconds or 0) > plan.seconds
        )
        text = (
            f"Predicted from {runs}: about {duration(plan.seconds)}{more}. Making or checking "
            "the data, collecting the events and writing the report come on top."
        )
    if plan.budget_seconds:
        text += " That is over the budget." * ((plan.seconds or 0) > plan.budget_seconds)
        return (
            f"{text} The largest and the smallest worker count run first, and no trial starts that is "
            f"expected to end after {duration(plan.budget_seconds)}."
        )
    return paragraph([text, option("budget"), "limits the time."]) if plan.seconds is None else text


def _cost(plan: TrialPlan) -> str:
    if plan.cost_per_hour is None:
        return sentence(
            "The cost is not known. Give ",
            option("price"),
            ", the price of one worker for an hour.",
        )
    payer = f"The catalogue's {plan.instance}" if plan.instance else "The largest worker count"
    text = f"{payer} costs {money(plan.cost_per_hour)} an hour"
    if plan.cost is not None:
        return f"{text}, so this is predicted to cost about {money(plan.cost)}."
    if plan.budget_seconds:
        return f"{text}, so the budget is worth {money(plan.cost_per_hour * plan.budget_seconds / 3600)}."
    return f"{text}, or {money(plan.cost_per_hour / 60)} a minute."


def trial_plan_blocks(plan: TrialPlan) -> Iterator[Block]:
    more = f", and up to {plan.most_trials} where times are noisy or the verdict is close"
    more *= plan.most_trials > plan.trials
    if plan.budget_seconds:
        more += f", as far as they fit in {duration(plan.budget_seconds)}"
    yield Text(
        f"The sweep would run {plural(plan.trials, 'trial')} on {plan.workers_kind}{more}. "
        "Nothing was run.",
        "lead",
    )
    yield from [Text(str(STAND_IN), "warning")] * plan.stand_in
    yield Text(_time(plan))
    yield Text(_cost(plan))
    yield Table(
        f"Planned on {plan.workers_kind}. Trials include warm-ups; seconds were measured earlier",
        ("workload", "transport", "workers", "trials", "timed", "at most", "seconds each"),
        [
            (
                s.workload,
                s.transport,
                s.workers,
                s.trials,
                s.timed,
                s.most_trials,
                number(s.seconds),
            )
            for s in plan.sizes
            if not s.skipped
        ],
    )
    skipped: dict[str, set[int]] = {}
    for point in (each for each in plan.sizes if each.skipped):
        skipped.setdefault(str(point.skipped), set()).add(point.workers)
    for reason, sizes in skipped.items():
        yield Text(f"Skipped at {worker_counts(sorted(sizes))}: {reason}")
    yield Text("The job's code, params and data are checked when the sweep starts.")
