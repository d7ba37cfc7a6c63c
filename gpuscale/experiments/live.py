"""Keeps one cluster up with a job repeating, and takes changes between rounds."""

import statistics
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gpuscale.analysis.remedies import RunContext
from gpuscale.analysis.report.explain import explain
from gpuscale.experiments.driver.messages import Outcome
from gpuscale.experiments.driver.process import Drivers
from gpuscale.experiments.inputs import Inputs, check_parameters, shuffle_method
from gpuscale.experiments.plan import make_plan
from gpuscale.experiments.sweep import run_call
from gpuscale.model.errors import GpuscaleError, InputError
from gpuscale.model.report import Explanation, LiveSetting, LiveState
from gpuscale.model.spec import Spec
from gpuscale.render.dashboard import PAGE, live_html
from gpuscale.render.progress import Progress
from gpuscale.store.settings import merged, validated

TIMEOUT_SECONDS = 300


class LiveLoop:
    """Rounds run on a background thread until `close`, or until the cluster is lost."""

    def __init__(
        self, spec: Spec, progress: Progress, functions: Sequence[Callable[..., Any]] = ()
    ) -> None:
        jobs = len(spec.workload) + len(functions) + bool(spec.script)
        if len(spec.workers) > 1 or jobs > 1 or spec.transport[1:]:
            raise InputError(
                "live runs one workload on one transport, at one worker count at a time."
            )
        if not spec.cluster.local or spec.scaling == "weak":
            raise InputError("live needs strong scaling on its own cluster; on yours, use record.")
        self.drivers = Drivers()
        try:
            plan = make_plan(spec, self.drivers, progress, functions)
            self.resources, self.inputs = plan.resources, plan.inputs[0]
            job, transport = self.inputs.job, spec.transport[0]
            self.driver = self.resources.driver(self.drivers, transport, job.root)
            request = self.resources.growing_request(transport, spec.workers[0])
            _, link = self.driver.remote(TIMEOUT_SECONDS).runner.start(request, job)
            self.link = link.rsplit("/", 1)[0] + f"/{PAGE}"
            self.tried: dict[str, LiveSetting] = {}
            self.times: dict[str, list[float | None]] = {}
            self.state = self._state(self.inputs, None, 0)
            self.driver.remote(TIMEOUT_SECONDS).live.show(live_html(self.state))
        except BaseException:
            self.drivers.__exit__()
            raise
        self.changed = threading.Condition()
        self.closing = False
        self.error: GpuscaleError | None = None
        self.thread = threading.Thread(target=self._run, name="gpuscale-live", daemon=True)
        self.thread.start()

    def settings(self, inputs: Inputs) -> dict[str, Any]:
        spec = inputs.spec
        shuffle = shuffle_method(spec, self.resources.device)
        return {"workers": spec.workers[0], "shuffle": shuffle, **spec.params}

    def _state(self, inputs: Inputs, latest: Explanation | None, rounds: int) -> LiveState:
        return LiveState(
            workload=inputs.job.name,
            device=self.resources.device,
            stand_in=self.resources.stand_in,
            rounds=rounds,
            settings=self.settings(inputs),
            latest=latest,
            tried=tuple(self.tried.values()),
        )

    def change(self, changes: Mapping[str, Any]) -> None:
        """Takes effect in the next round. A bad change raises InputError and changes nothing."""
        own = {key: value for key, value in changes.items() if key in ("workers", "shuffle")}
        params = {key: value for key, value in changes.items() if key not in own}
        values = merged(self.inputs.spec.model_dump(), own | {"params": params})
        spec = validated(Spec, values, "live")
        check_parameters(spec, {self.inputs.job: self.inputs.parameters}, self.inputs.setup)
        skip_reason = (
            "Give one count." if spec.workers[1:] else self.resources.skip_reason(spec.workers[0])
        )
        if skip_reason:
            raise InputError(f"workers is {changes['workers']}. {skip_reason}")
        inputs = replace(self.inputs, spec=spec)
        inputs.call(self.resources.device, spec.workers[0])
        self.inputs = inputs

    def wait(self, rounds: int, timeout: float | None) -> LiveState:
        """Wait for that many more rounds with the present settings."""
        with self.changed:
            wanted, goal = self.settings(self.inputs), rounds

            def done() -> int:
                return sum(row.rounds for row in self.state.tried if row.settings == wanted)

            def undone() -> bool:
                failed = any(row.error for row in self.state.tried if row.settings == wanted)
                return failed and self.settings(self.inputs) != wanted

            goal += done()
            if not self.changed.wait_for(
                lambda: done() >= goal or undone() or self.closing, timeout
            ):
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
        return explain(outcome.trace, context)

    def _publish(self, inputs: Inputs, outcome: Outcome) -> None:
        latest, settings = self._explained(inputs, outcome), self.settings(inputs)
        name = repr(sorted(settings.items()))
        rounds = self.times.setdefault(name, [])
        rounds.append(latest.seconds if latest else None)
        times = [seconds for seconds in rounds if seconds]
        self.tried[name] = LiveSetting(
            settings=settings,
            rounds=len(rounds),
            seconds=statistics.median_low(times[1:] or times) if times else None,
            bottleneck=latest.bottleneck if latest else None,
            error=outcome.reason,
        )
        state = self._state(inputs, latest, self.state.rounds + 1)
        self.driver.remote(TIMEOUT_SECONDS).live.show(live_html(state))
        with self.changed:
            self.state = state
            self.changed.notify_all()

    def _run(self) -> None:
        good: Inputs | None = None
        try:
            while not self.closing:
                inputs = self.inputs
                workers = inputs.spec.workers[0]
                self.driver.remote(TIMEOUT_SECONDS).live.resize(workers)
                outcome = run_call(self.driver, inputs.call(self.resources.device, workers))
                if outcome.status == "ok":
                    good = inputs
                elif good in (None, inputs) or outcome.status == "timeout" or not self.driver.alive:
                    raise GpuscaleError(f"{outcome.reason}\n{outcome.traceback or ''}".strip())
                elif good and self.inputs is inputs:
                    self.inputs = good  # The change broke the job, so go back.
                self._publish(inputs, outcome)
        except (GpuscaleError, OSError) as error:
            self.error = None if self.closing else GpuscaleError(str(error))
        finally:
            with self.changed:
                self.closing = True
                self.changed.notify_all()
            self.drivers.__exit__()

    def close(self) -> None:
        self.closing = True
        self.driver.hang_up()
        self.thread.join()
