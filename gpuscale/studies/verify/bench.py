"""Runs the forms of one job, one trial at a time, and leaves the accepted form's output in place."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuscale.analysis import thresholds
from gpuscale.answers.answer import Produced, answer_of, outputs_of
from gpuscale.answers.difference import first_difference
from gpuscale.capture.recording.job_facts import produced_by, read_bytes
from gpuscale.capture.recording.neighbours import Neighbours
from gpuscale.capture.recording.one_run import Recorded
from gpuscale.core.answer import Answer, Output
from gpuscale.core.counts import Counts, counts_of
from gpuscale.core.errors import GpuscaleError
from gpuscale.core.finding import not_repeated
from gpuscale.core.progress import Progress
from gpuscale.core.sentences import paragraph
from gpuscale.core.trace import Trace
from gpuscale.privacy.secrets import Secrets
from gpuscale.privacy.trace_secrets import redact_trace
from gpuscale.report.answers import Sameness, compare_answers, compare_strictly
from gpuscale.run.sweep.repeats import WriteLog, run_before_each
from gpuscale.run.sweep.side_effects import Writes
from gpuscale.studies.verify.forms import Ended, Form, Turn
from gpuscale.studies.verify.outputs import KeptOutput
from gpuscale.studies.verify.results import Rules


class Failed(GpuscaleError):
    """A trial gave no time and no answer. `what` is a sentence without its subject, the form."""

    def __init__(self, form: Form, what: str, details: str = "") -> None:
        super().__init__(f"{form.title} {what}\n{details}".strip())
        self.form, self.what = form, what


class Stopped(Failed):
    """At its time limit."""


@dataclass
class Trials:
    """Those of one form that ran to their end."""

    job_seconds: list[float | None] = field(default_factory=list)
    """On the job's clock. None for a trial that was not recorded from start to end."""
    wall_seconds: list[float] = field(default_factory=list)
    """From start to end, without the recording's own."""
    answers: list[Answer] = field(default_factory=list)
    tasks: list[int] = field(default_factory=list)
    counts: list[Counts | None] = field(default_factory=list)
    """None for a trial that was not recorded from start to end."""
    busy: bool = False
    trace: Trace | None = None
    recorded: Recorded = field(default_factory=Recorded)
    """These two are of the fastest."""
    written: set[str] = field(default_factory=set)
    touched: set[str] = field(default_factory=set)
    uploads: set[str] = field(default_factory=set)
    prepared: set[str] = field(default_factory=set)
    """Datasets that only its first trial wrote, which therefore counts as a warm-up."""
    left_beside: list[str] = field(default_factory=list)
    """Files of the accepted form that this one leaves among its own."""
    places: dict[tuple[str, str], str] = field(default_factory=dict)
    """By an output's kind and form, where it first differs from the accepted form's."""

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def seconds(self) -> list[float]:
        """On the job's clock, if that covers every trial."""
        on_it = list(filter(None, self.job_seconds))
        return on_it if len(on_it) == len(self.wall_seconds) else self.wall_seconds

    def place_of(self, output: Output) -> str | None:
        return self.places.get((output.kind, output.form))


def _datasets(answer: Answer) -> set[str]:
    return {each.name for each in answer.outputs if each.kind == "written"}


class Bench(contextlib.AbstractContextManager["Bench"]):
    """The `accepted` form must be the first to run.

    If `strict`, the other forms are edits that nobody has read. Their answers are then compared
    strictly, and nothing that they write stays.
    """

    def __init__(
        self, accepted: Form, rules: Rules, progress: Progress, secrets: Secrets, strict: bool
    ) -> None:
        self.accepted, self.rules, self.progress = accepted, rules, progress
        self.secrets, self.strict = secrets, strict
        self.deadline = time.monotonic() + rules.budget
        self.scratch = Path(tempfile.mkdtemp(prefix="gpuscale-"))
        self.trials: dict[Form, Trials] = {}
        self.kept: KeptOutput | None = None
        self.in_place = True
        """Whether the job's files are as the accepted form left them."""
        self.runs, self.accepted_is_new = 0, False
        self.same_code = False
        """Whether the two forms differ only in comments and documents."""
        progress.begin(0)

    def of(self, form: Form) -> Trials:
        return self.trials.setdefault(form, Trials())

    def has_time_for(self, *forms: Form) -> bool:
        """A form that has not run is taken to be as slow as the accepted one."""
        times = (
            self.of(each).wall_seconds or self.of(self.accepted).wall_seconds for each in forms
        )
        return time.monotonic() + sum(map(max, times)) <= self.deadline

    def compared(self, before: Form, after: Form) -> Sameness:
        old, new = self.of(before).answers, self.of(after).answers
        return compare_strictly(old, new) if self.strict else compare_answers(old, new, False)

    def run(self, form: Form, limit: float | None = None) -> None:
        """Raises Failed, or GpuscaleError if no further trial may start."""
        rules, self.runs = self.rules, self.runs + 1
        if rules.before_each:
            run_before_each(rules.before_each, rules.timeout, self.secrets)
        (scratch := self.scratch / str(self.runs)).mkdir()
        self.progress.extend(1)
        log, neighbours, writes = WriteLog(scratch, form.folder), Neighbours(), None
        turn = Turn(
            scratch,
            str(log.file),
            min(limit or rules.timeout, rules.timeout),
            lambda text: self.progress.within(f"{form.title}, {text}"),
        )
        outcome, self.in_place = "no result", False
        try:
            ended = form.run(turn)
            self.of(form).busy |= bool(neighbours.findings())
            writes = log.judged(self.of(form).written)
            self._require_success(form, ended, turn.limit)
            self._note(form, ended, log, writes)
            outcome = f"{self.of(form).job_seconds[-1] or ended.seconds:.2f} s"
        finally:
            writes = writes or log.judged(())
            if self.kept and not self.in_place and rules.watched:
                self.in_place = self.kept.restore(writes, wholly=self.strict)
            if self.runs > 1:  # The first one's copies tell where another differs.
                shutil.rmtree(scratch, ignore_errors=True)
            self.progress.advance(f"{form.title}: {outcome}")
        self._require_repeatable(form, writes)

    def _require_success(self, form: Form, ended: Ended, limit: float) -> None:
        if ended.stopped:
            raise Stopped(form, f"was stopped after {limit:.3g} s.")
        if ended.raised:
            reason, traceback = self.secrets.redact(ended.raised.redacted())
            raise Failed(form, f"failed. {reason}", traceback)
        if not ended.recorded.outputs:
            raise Failed(form, f"left no answer. {ended.recorded.problem}")

    def _note(self, form: Form, ended: Ended, log: WriteLog, writes: Writes) -> None:
        trials, recorded = self.of(form), ended.recorded
        assert recorded.outputs
        trace = redact_trace(recorded.trace(None), self.secrets) if recorded.raw else None
        if trace and trace.faults:
            raise Failed(form, f"failed. {' '.join(map(str, trace.faults))}")
        made = [row for row in log.rows() if row[1] == "create" and row[2] in writes.own]
        events = [*recorded.outputs.file_events, *made]
        produced = produced_by(recorded.outputs._replace(file_events=events), recorded.raw)
        answer = answer_of(produced, in_order=self.strict)
        wall = ended.seconds - (trace.info.left_out.get("recording", 0.0) if trace else 0.0)
        if len(trials) == 1 and _datasets(answer) < _datasets(trials.answers[0]):
            trials.prepared |= _datasets(trials.answers[0]) - _datasets(answer)
            trials.job_seconds, trials.wall_seconds, trials.answers, trials.counts = [], [], [], []
        whole = trace and not recorded.second_client and len(trace["tasks"])
        trials.job_seconds.append(trace.seconds if trace and whole else None)
        trials.wall_seconds.append(wall)
        read = read_bytes(recorded.outputs, recorded.raw) if recorded.raw else None
        trials.counts.append(counts_of(trace, read) if trace and whole else None)
        if trials.seconds[-1] == min(trials.seconds):
            trials.trace, trials.recorded = trace, recorded
        trials.tasks.append(len(trace["tasks"]) if trace else 0)
        trials.answers.append(answer)
        trials.written, trials.uploads = writes.written, trials.uploads | writes.uploads
        trials.touched = writes.touched
        if form is self.accepted:
            self.kept = self.kept or KeptOutput(self.scratch / "output", produced, writes)
            self.kept.renewed()
            self.in_place = True
        elif self.kept:
            trials.left_beside = self.kept.left_beside(writes.written)
            trials.places = trials.places or dict(self._places(form, produced))

    def _places(self, form: Form, produced: Produced) -> Iterator[tuple[tuple[str, str], str]]:
        """While the form's files are still there."""
        assert self.kept
        if self.strict or not (differing := self.compared(self.accepted, form).differing):
            return
        wanted = {(each.kind, each.form) for each in differing}
        old = list(self.kept.outputs())
        earlier = {(each.kind, each.form): each.content for each in reversed(old)}
        for each in outputs_of(produced):
            if (key := (each.kind, each.form)) in wanted & earlier.keys():
                sides = (earlier[key], each.content)[:: -1 if self.accepted_is_new else 1]
                with contextlib.suppress(Exception):  # The difference stands without its place.
                    if place := first_difference(*sides):
                        yield key, self.secrets.redact(place)

    def _require_repeatable(self, form: Form, writes: Writes) -> None:
        trials = self.of(form)
        if self.kept and form is not self.accepted:
            writes.replacing(self.kept.paths)
        if self.rules.watched and (done := self.secrets.redact(writes.unrepeatable(form.folder))):
            self.in_place = True  # Nothing may run again to put it right.
            verb = "fix" if self.strict else "verify"
            finding = not_repeated(form.title, done, len(trials), verb)
            raise GpuscaleError(paragraph([finding.message, finding.fix]))
        if trials.tasks[-1] < thresholds.SHRUNK_WORK * trials.tasks[0]:
            raise GpuscaleError(
                f"{form.title} ran {trials.tasks[0]:,} tasks the first time and "
                f"{trials.tasks[-1]:,} now, so its times cannot be compared. If it skips what is "
                "already done, remove that with --before-each COMMAND. If it has only prepared its "
                "input, start again."
            )

    def __exit__(self, *error: Any) -> None:
        try:
            if not self.in_place and self.kept and not self.rules.repeat_writes:
                self.progress.note(f"{self.accepted.title} runs once more, to restore its output.")
                self.run(self.accepted)
        finally:
            self.progress.end()
            shutil.rmtree(self.scratch, ignore_errors=True)
