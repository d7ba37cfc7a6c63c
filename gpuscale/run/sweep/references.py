"""For `check_answers`: what pandas and NumPy answer, with no GPU and no cluster."""

from gpuscale.core.answer import Answer
from gpuscale.core.codes import Code
from gpuscale.core.errors import GpuscaleError
from gpuscale.core.finding import Finding
from gpuscale.core.progress import Progress
from gpuscale.core.spec import Spec
from gpuscale.run.driver.process import Drivers
from gpuscale.run.sweep.inputs import Inputs


class References:
    """Works each answer out once. `findings` says which jobs have none."""

    def __init__(self, spec: Spec, drivers: Drivers, progress: Progress) -> None:
        self.spec, self.drivers, self.progress = spec, drivers, progress
        self.known: dict[tuple[str, int | None], Answer | None] = {}
        self.findings: list[Finding] = []

    def answer(self, inputs: Inputs, workers: int) -> Answer | None:
        if not self.spec.check_answers:
            return None
        key = (inputs.job.name, inputs.files(workers))
        if key not in self.known:
            self.known[key] = self._computed(inputs, workers)
        return self.known[key]

    def _computed(self, inputs: Inputs, workers: int) -> Answer | None:
        name, why = inputs.job.name, "only built-in workloads have a reference."
        if inputs.job.builtin:
            self.progress.note(f"Computing the reference answer of {name} on the CPU")
            driver, call = (
                self.drivers.get(self.spec, "cpu", "tcp", None),
                inputs.call("cpu", workers),
            )
            try:
                return driver.remote(call.timeout).runner.reference_answer(call)
            except GpuscaleError as error:
                driver.close()
                why = f"its reference failed. {error}"
        message = f"The answers of {name} are compared only between worker counts: {why}"
        self.findings.append(Finding(code=Code.NO_REFERENCE, message=message))
        return None
