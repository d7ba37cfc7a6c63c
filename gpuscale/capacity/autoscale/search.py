"""Judges a scaling policy against fixed capacity, and searches for the cheapest that holds."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from gpuscale.capacity.autoscale.demand import arrivals
from gpuscale.capacity.autoscale.results import (
    AutoscalePlan,
    Demand,
    Policy,
    PolicyOutcome,
    Service,
)
from gpuscale.capacity.autoscale.simulator import simulate
from gpuscale.core.codes import Code
from gpuscale.core.errors import InputError
from gpuscale.core.finding import Finding
from gpuscale.core.intervals import union_seconds
from gpuscale.core.sentences import (
    option,
    sentence,
)

STEPS = 100
MAX_TICKS = 200_000
CONFIRMATIONS = 2
"""Further draws of the demand. Among many policies, some hold on a single draw by luck."""
_LATENCIES = ("p50_seconds", "p95_seconds", "p99_seconds", "mean_seconds", "seconds_outside_slo")


class Judge:
    """Every policy meets the same jobs."""

    def __init__(
        self, demand: Demand, service: Service, slo: float, price: float | None, seed: int
    ) -> None:
        random = np.random.default_rng(seed)
        self.service, self.slo, self.price, self.seconds = service, slo, price, demand.times[-1]
        self.arrivals = arrivals(demand, random)
        self.sizes = np.ones(len(self.arrivals))
        if service.variability == "exponential":
            self.sizes = random.exponential(size=len(self.arrivals))

    def outcome(self, policy: Policy) -> PolicyOutcome:
        history = simulate(policy, self.service, self.arrivals, self.sizes, self.seconds)
        latency, edges = history.latency, np.linspace(0, self.seconds, STEPS + 1)
        p50, p95, p99 = np.quantile(latency, [0.5, 0.95, 0.99])
        late = latency > self.slo
        paid = np.interp(edges, history.times, history.paid)
        hours = history.paid[-1] / 3600
        steps = np.split(latency, np.searchsorted(self.arrivals, edges[1:-1]))
        return PolicyOutcome(
            name=f"fixed at {policy.floor}"
            if policy.signal == "fixed"
            else f"{policy.signal} {policy.target:.3g}, {policy.floor}-{policy.ceiling} workers, "
            f"cooldown {policy.cooldown:.3g} s",
            policy=policy,
            p50_seconds=p50,
            p95_seconds=p95,
            p99_seconds=p99,
            mean_seconds=latency.mean(),
            seconds_outside_slo=union_seconds(
                self.arrivals[late] + self.slo, self.arrivals[late] + latency[late]
            ),
            meets_slo=bool(p95 <= self.slo),
            worker_hours=hours,
            cost=self.price and self.price * hours,
            workers_over_time=tuple(np.diff(paid) / np.diff(edges)),
            p95_seconds_over_time=tuple(
                float(np.quantile(step, 0.95)) if len(step) else None for step in steps
            ),
        )


class Panel:
    """The one test of the SLO: a policy meets it only if it does on every draw of the demand."""

    def __init__(self, judges: Sequence[Judge]) -> None:
        self.judges, self.first = judges, cache(judges[0].outcome)

    def outcome(self, policy: Policy) -> PolicyOutcome:
        draws = [self.first(policy), *(judge.outcome(policy) for judge in self.judges[1:])]
        worst = {name: max(getattr(each, name) for each in draws) for name in _LATENCIES}
        meets = all(each.meets_slo for each in draws)
        return draws[0].model_copy(update=worst | {"meets_slo": meets})

    def first_to_meet(self, policies: Iterable[Policy]) -> PolicyOutcome | None:
        hopeful = (self.outcome(each) for each in policies if self.first(each).meets_slo)
        return next((each for each in hopeful if each.meets_slo), None)

    def meets_with_instant_starts(self, policy: Policy) -> bool:
        instant = self.judges[0].service.model_copy(update={"startup_seconds": 0.0})
        draws = (
            (simulate(policy, instant, j.arrivals, j.sizes, j.seconds), j.slo) for j in self.judges
        )
        return all(np.quantile(history.latency, 0.95) <= slo for history, slo in draws)


def _fixed(workers: int, like: Policy) -> Policy:
    return Policy(signal="fixed", floor=workers, ceiling=workers, interval=like.interval)


def _alternatives(given: Policy, most_floor: int, service: Service, slo: float) -> Iterator[Policy]:
    floors = sorted({round(each) for each in np.linspace(0, most_floor - 1, 5)})
    signals = (("queue", 1), ("queue", 2), ("utilization", 0.5), ("utilization", 0.75))
    slow = max(5 * service.startup_seconds, 12 * given.interval)
    for floor, (signal, target), cooldown in itertools.product(
        floors, (*signals, ("latency", 0.7 * slo)), (3 * given.interval, slow)
    ):
        changes = {"signal": signal, "target": target, "floor": floor, "cooldown": cooldown}
        yield given.model_copy(update=changes)


def adaptive_settings(policy: Policy, service: Service) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Dask adds workers until the queued work would take `target_duration`."""
    jobs_each = policy.target if policy.signal in ("queue", "utilization") else 1
    settings = {
        "minimum": policy.floor,
        "maximum": policy.ceiling,
        "interval": f"{policy.interval:g}s",
        "wait_count": max(math.ceil(policy.cooldown / policy.interval), 1),
        "target_duration": f"{jobs_each * service.seconds[min(service.seconds)]:.3g}s",
    }
    gaps = [
        "Dask has no SLO, quota or start-up time: a quota is only `maximum`.",
        "Dask judges queued work by its own estimates of task times, and its cooldown "
        "(`wait_count`) counts for each idle worker.",
    ]
    if policy.signal in ("utilization", "latency"):
        gaps.insert(0, f"Dask cannot scale on {policy.signal}: this is the nearest queue policy.")
    return settings, tuple(gaps)


def _summary(
    given: PolicyOutcome, fixed: PolicyOutcome, best: PolicyOutcome | None, panel: Panel
) -> str:
    judge = panel.judges[0]

    def against_fixed(outcome: PolicyOutcome) -> str:
        change = outcome.worker_hours / fixed.worker_hours - 1
        return f"costs {abs(change):.0%} {'more' if change > 0 else 'less'} than {fixed.name}"

    text = f"Your policy {against_fixed(given)} and "
    text += f"{'meets' if given.meets_slo else 'breaks'} the SLO: p95 is {given.p95_seconds:.3g} s "
    text += f"against {judge.slo:.3g} s."
    startup = judge.service.startup_seconds
    if not given.meets_slo and startup and panel.meets_with_instant_starts(given.policy):
        text += (
            f" Workers take {startup:.3g} s to start, and jobs queue meanwhile; with instant "
            "starts it would hold."
        )
    if best is None:
        return text + f" No policy with up to {given.policy.ceiling} workers was found to meet it."
    if best.policy == given.policy:
        return text + " No other policy tried meets it for less."
    if best.policy.signal == "fixed":
        return text + f" No scaling policy tried meets it for less than {best.name}."
    return text + f" The cheapest found that meets it is {best.name}, which {against_fixed(best)}."


def plan_autoscale(
    demand: Demand,
    service: Service,
    policy: Policy,
    slo: float,
    price: float | None = None,
    seed: int = 0,
    findings: Sequence[Finding] = (),
) -> AutoscalePlan:
    panel = Panel([Judge(demand, service, slo, price, seed + n) for n in range(1 + CONFIRMATIONS)])
    judge = panel.judges[0]
    longest = judge.seconds + len(judge.arrivals) * max(service.seconds.values())
    if (longest + service.startup_seconds) / policy.interval > MAX_TICKS * policy.ceiling:
        raise InputError(
            f"An interval of {policy.interval:g} s is too short here. Raise --interval."
        )

    mean_load = len(judge.arrivals) * min(service.seconds.values()) / judge.seconds
    least = min(max(int(mean_load), 1), policy.ceiling)
    top = panel.outcome(_fixed(policy.ceiling, policy))
    counts = range(least, policy.ceiling + 1 if top.meets_slo else min(policy.ceiling, least + 16))
    fixed = panel.first_to_meet(_fixed(count, policy) for count in counts) or top
    given = panel.outcome(policy)
    tried = [policy, fixed.policy, *_alternatives(policy, fixed.policy.floor, service, slo)]
    best = panel.first_to_meet(sorted(tried, key=lambda each: panel.first(each).worker_hours))
    if mean_load > policy.ceiling:
        message = (
            f"On average this demand keeps {mean_load:.3g} workers busy, and the ceiling is "
            f"{policy.ceiling}: the queue grows for as long as the demand lasts."
        )
        findings = [
            *findings,
            Finding(
                code=Code.OVERLOADED,
                message=message,
                fix=sentence("Give a larger ", option("ceiling"), " than that."),
            ),
        ]
    adaptive, gaps = adaptive_settings(best.policy, service) if best else (None, ())
    return AutoscalePlan(
        demand=demand,
        service=service,
        slo_seconds=slo,
        given=given,
        fixed=fixed,
        best=best,
        summary=_summary(given, fixed, best, panel),
        adaptive=adaptive,
        not_expressed=gaps,
        findings=(*findings, *demand.findings),
    )
