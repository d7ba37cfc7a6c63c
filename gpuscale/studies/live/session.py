"""Keeps one cluster up with a job repeating, and takes changes between rounds."""

import contextlib
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import psutil

from gpuscale.analysis.stats import lower_median_index
from gpuscale.config.settings import merged, validated
from gpuscale.core.errors import GpuscaleError, InputError
from gpuscale.core.finding import no_effect, not_repeated
from gpuscale.core.progress import Progress
from gpuscale.core.spec import Spec
from gpuscale.core.typed import plain
from gpuscale.privacy.hidden import secrets_of, without_secrets
from gpuscale.remedies import RunContext
from gpuscale.report.explain import explain
from gpuscale.report.results import Explanation
from gpuscale.run.driver.dashboard import PAGE
from gpuscale.run.driver.messages import Outcome
from gpuscale.run.driver.process import Drivers
from gpuscale.run.sweep.inputs import (
    Inputs,
    check_parameters,
    shuffle_method,
    with_expected_params,
)
from gpuscale.run.sweep.no_effect import is_set, of_params
from gpuscale.run.sweep.plan import make_plan
from gpuscale.run.sweep.repeats import Repeats
from gpuscale.run.sweep.trials import run_call
from gpuscale.run.workloads.jobs import GIVEN, PREPARED
from gpuscale.studies.live.results import LiveSetting, LiveState
from gpuscale.studies.live.view import live_html, settings_text

TIMEOUT_SECONDS = 300
ANSWER_SECONDS = 10
LAST_ROUND_SECONDS = 10
WORKER_BYTES = 150 * 2**20
"""About what a worker takes before it has any data."""
ONLY_FOR_SWEEPS = (
    "repeats",
    "max_repeats",
    "budget",
    "warmup",
    "rounds",
    "out",
    "criteria",
    "workers_per_gpu",
    "time_unsynced",
    "performance_report",
)


class _Round(NamedTuple):
    seconds: float
    account: dict[str, float | None]
    first: bool
    """It followed a change or a new cluster, and so paid for that."""


def _round_of(latest: Explanation, first: bool) -> _Round:
    account = {name: s and s / latest.mean_slots for name, s in latest.account.items()}
    return _Round(latest.seconds, account, first)


class LiveLoop:
    """Rounds run on a background thread until `close`, or until the cluster is lost."""

    def __init__(
        self, spec: Spec, progress: Progress, functions: Sequence[Callable[..., Any]] = ()
    ) -> None:
        jobs = len(spec.workload) + len(functions) + bool(spec.program)
        if len(spec.workers) > 1 or jobs > 1 or spec.transport[1:]:
            raise InputError(
                "live runs one workload on one transport, at one worker count at a time."
            )
        if not spec.cluster.local or spec.scaling == "weak":
            raise InputError("live needs strong scaling on its own cluster; on yours, use record.")
        self.drivers, self.repeats, self.closing = Drivers(), Repeats(), False
        try:
            plan = make_plan(spec, self.drivers, progress, functions)
            self.resources, self.inputs, self.expected = (
                plan.resources,
                plan.inputs[0],
                plan.expected,
            )
            self.progress = progress
            for key in (key for key in ONLY_FOR_SWEEPS if is_set(spec, key)):
                progress.note(
                    str(no_effect(key, "live runs rounds until it is ended, and stores none"))
                )
            self.tried: dict[str, LiveSetting] = {}
            self.times: dict[str, list[_Round | None]] = {}
            self.before: dict[str, str] = {}
            """For each setting, the one that ran before it was first tried."""
            self.last_good = ""
            self.state = self._state(self.inputs, None, 0)
            self._start(self.inputs)
        except BaseException:
            self.drivers.__exit__()
            raise
        self.changed = threading.Condition()
        self.failed: set[str] = set()
        """The settings whose last round failed."""
        self.error: GpuscaleError | None = None
        self.thread = threading.Thread(
            target=self._run, args=(self.inputs,), name="gpuscale-live", daemon=True
        )
        self.thread.start()

    def _start(self, inputs: Inputs, port: int | None = None) -> None:
        """`port` is that of the cluster that this one replaces, whose page may still be open."""
        job, transport = inputs.job, inputs.spec.transport[0]
        self.driver = self.resources.driver(self.drivers, transport, job.root)
        self.driver.secrets.add(secrets_of(inputs.spec).known)
        request = self.resources.growing_request(transport, inputs.spec.workers[0])
        if port:
            dashboard = f"{request.spec.dashboard.rpartition(':')[0]}:{port}"
            request = replace(
                request, spec=request.spec.model_copy(update={"dashboard": dashboard})
            )
        _, link = self.driver.remote(TIMEOUT_SECONDS).runner.start(request, job, keep=True)
        self.link = link.rsplit("/", 1)[0] + f"/{PAGE}"
        self.driver.remote(TIMEOUT_SECONDS).live.show(live_html(self.state))

    def _name(self, inputs: Inputs) -> str:
        """Settings that differ only in a secret look the same, but are not."""
        return repr(sorted((self.settings(inputs) | inputs.spec.params).items()))

    def settings(self, inputs: Inputs) -> dict[str, Any]:
        spec = without_secrets(inputs.spec)[0]
        shuffle = shuffle_method(spec, self.resources.device)
        return {"workers": spec.workers[0], "shuffle": shuffle, **spec.params}

    def _with_its_gain(self, name: str) -> LiveSetting:
        row, before = self.tried[name], self.tried.get(self.before[name])
        if not (before and before.seconds and row.seconds):
            return row
        gain = {"against": before.settings, "won_seconds": before.seconds - row.seconds}
        return row.model_copy(update=gain)

    def _state(self, inputs: Inputs, latest: Explanation | None, rounds: int) -> LiveState:
        return LiveState(
            workload=inputs.job.name,
            device=self.resources.device,
            stand_in=self.resources.stand_in,
            rounds=rounds,
            settings=self.settings(inputs),
            latest=latest,
            tried=tuple(map(self._with_its_gain, self.tried)),
        )

    def _count_problem(self, counts: tuple[int, ...]) -> str | None:
        if counts[1:]:
            return "Give one count."
        most = self.inputs.spec.workers[0] + psutil.virtual_memory().available // WORKER_BYTES
        too_many = f"This machine has memory for about {most}." if counts[0] > most else None
        return self.resources.skip_reason(counts[0]) or too_many

    def chosen(self) -> str:
        return settings_text(self.settings(self.inputs))

    def hint(self) -> str:
        """Changes that this job and this machine would take."""
        spec, names = self.inputs.spec, set(self.inputs.parameters)
        counts = (count for count in (spec.workers[0] * 2, spec.workers[0] // 2) if count)
        works = [f"workers={count}" for count in counts if not self._count_problem((count,))][:1]
        on_p2p = shuffle_method(spec, self.resources.device) == "p2p"
        works.append(f"shuffle={'tasks' if on_p2p else 'p2p'}")
        params = sorted(names - {"source", "**", PREPARED, *GIVEN})
        takes = f" The job's own parameters are: {', '.join(params)}." * bool(params)
        return f"Type a change, such as {' or '.join(works)}, or quit.{takes}"

    def change(self, changes: Mapping[str, Any]) -> None:
        """Takes effect in the next round. A bad change raises InputError and changes nothing."""
        for name in changes.keys() & Spec.model_fields.keys() - {"workers", "shuffle"}:
            if name not in self.inputs.parameters:
                raise InputError(f"{name} is fixed when live starts. {self.hint()}")
        own = {key: value for key, value in changes.items() if key in ("workers", "shuffle")}
        params = {key: value for key, value in changes.items() if key not in own}
        values = merged(self.inputs.spec.model_dump(), own | {"params": params})
        spec, setup = validated(Spec, values, "live"), self.inputs.setup
        check_parameters(spec, {self.inputs.job: self.inputs.parameters}, setup)
        if problem := self._count_problem(spec.workers):
            raise InputError(f"workers is {plain(changes['workers'])}. {problem}")
        for name in params.keys() - self.inputs.parameters.keys():
            if "**" not in self.inputs.parameters:
                raise InputError(f"Only the set-up takes {name}, and that has already run.")
        inputs = replace(self.inputs, spec=with_expected_params(spec, self.expected))
        inputs.call(self.resources.device, spec.workers[0])
        self.driver.secrets.add(secrets_of(inputs.spec).known)
        for finding in of_params(inputs) if params else ():
            self.progress.note(str(finding))
        with self.changed:
            self.inputs = inputs
            self.failed.discard(self._name(inputs))

    def wait(self, rounds: int, timeout: float | None) -> LiveState:
        """Wait for that many more rounds with the present settings."""
        with self.changed:
            name = self._name(self.inputs)
            goal = rounds + len(self.times.get(name, ()))

            def over() -> bool:
                return len(self.times.get(name, ())) >= goal or name in self.failed or self.closing

            if not self.changed.wait_for(over, timeout):
                raise GpuscaleError(f"No round ended within {timeout} s.")
            if self.error:
                raise self.error
            return self.state

    def _explained(self, inputs: Inputs, outcome: Outcome) -> Explanation | None:
        if outcome.status != "ok" or outcome.trace is None:
            return None
        spec, device = inputs.spec, self.resources.device
        data, parameters = inputs.data(spec.workers[0]), tuple(inputs.parameters)
        linked = self.resources.hardware.has_nvlink(self.resources.devices)
        on_gpus = (spec.gpu, self.resources.memory) if self.resources.memory else (None, None)
        context = RunContext(
            device, spec.transport[0], data, parameters, spec.params, linked, *on_gpus
        )
        return explain(outcome.trace, replace(context, hardware=self.resources.hardware))

    def _publish(self, inputs: Inputs, outcome: Outcome) -> None:
        latest, name = self._explained(inputs, outcome), self._name(inputs)
        first = self.state.latest is None or name != self.last_good
        rounds = [*self.times.get(name, ()), _round_of(latest, first) if latest else None]
        good = [each for each in rounds if each]
        warm = [each for each in good if not each.first] or good
        median = warm[lower_median_index([each.seconds for each in warm])] if warm else None
        self.before.setdefault(name, self.last_good)
        self.last_good = name if latest else self.last_good
        self.tried[name] = LiveSetting(
            settings=self.settings(inputs),
            rounds=len(rounds),
            seconds=median.seconds if median else None,
            account=median.account if median else {},
            bottleneck=latest.bottleneck if latest else None,
            error=outcome.reason,
        )
        state = self._state(inputs, latest, self.state.rounds + 1)
        self.driver.remote(TIMEOUT_SECONDS).live.show(live_html(state))
        with self.changed:
            self.state, self.times[name] = state, rounds
            self.failed.update([name] * (outcome.status != "ok"))
            self.changed.notify_all()

    def _round(self, inputs: Inputs) -> Outcome:
        workers = inputs.spec.workers[0]
        try:
            self.driver.remote(TIMEOUT_SECONDS).live.resize(workers)
        except GpuscaleError as error:
            return Outcome("failed", str(error))
        call = inputs.call(self.resources.device, workers)
        outcome = self.repeats.run(inputs.spec, call, partial(run_call, self.driver))
        if outcome.writes:
            rounds = len(self.repeats.watched[call.job.name])
            raise GpuscaleError(str(not_repeated(call.job.name, outcome.writes, rounds)))
        return outcome

    def _undo(self, bad: Inputs, good: Inputs, outcome: Outcome) -> None:
        """Unless the job only raised, tasks may hang or workers be gone, so the cluster is replaced."""
        with self.changed:
            self.inputs = good if self.inputs is bad else self.inputs
        self.progress.note(f"The change is undone. {outcome.reason}")
        if outcome.status == "timeout" or not self.driver.alive or not self._is_idle(bad):
            link = self.link
            self.driver.close()
            self._start(good, urlsplit(link).port)
            if self.link != link:
                self.progress.note(f"Dashboard: {self.link}")

    def _is_idle(self, inputs: Inputs) -> bool:
        with contextlib.suppress(GpuscaleError):
            return self.driver.remote(ANSWER_SECONDS).live.is_idle(inputs.spec.workers[0])
        return False

    def _run(self, good: Inputs) -> None:
        """`good` is what a change that fails goes back to. If that fails itself, the session ends."""
        try:
            while not self.closing:
                inputs = self.inputs
                outcome = self._round(inputs)
                if self.closing:
                    break
                if outcome.status == "ok":
                    good = inputs
                elif inputs == good:
                    raise GpuscaleError(f"{outcome.reason}\n{outcome.traceback or ''}".strip())
                else:
                    self._undo(inputs, good, outcome)
                self._publish(inputs, outcome)
        except Exception as error:  # Whoever waits must hear of it.
            self.error = None if self.closing else GpuscaleError(str(error))
        finally:
            self.drivers.__exit__()
            with self.changed:
                self.closing = True
                self.state = self.state.model_copy(update={"ended": True})
                self.changed.notify_all()

    def close(self) -> None:
        self.closing = True
        if self.thread is threading.current_thread() or not self.thread.is_alive():
            return
        try:  # A round that is cut short may leave the job's output half written.
            self.thread.join(0 if self.inputs.job.builtin else LAST_ROUND_SECONDS)
        finally:
            while self.thread.is_alive():  # Again, in case the cluster was just being replaced.
                self.driver.stopped_by(sys.exception())
                self.driver.hang_up()
                self.thread.join(0.2)
