"""What a report says of how a sweep was measured, and of what was not."""

from collections.abc import Sequence
from typing import Literal

from gpuscale.core.codes import Code
from gpuscale.core.finding import Finding, why_doubted
from gpuscale.core.sentences import Sentence, option, sentence
from gpuscale.core.units import duration, listed, plural

NO_TASKS = Finding(
    code=Code.NO_TASKS,
    severity="unsound",
    message="No task ran on the cluster.",
    fix="Return Dask collections or futures, or compute on the cluster's client.",
)
ONE_REPEAT = Finding(
    code=Code.ONE_REPEAT,
    message="One repeat cannot show how noisy this machine is.",
    fix=sentence("Use ", option("repeats", 3), " or more."),
)
COLD_START = Finding(
    code=Code.COLD_START,
    message="The first run on a fresh cluster takes more than twice the warm time "
    "(imports, compilation, first contact between workers).",
    fix="A job that runs once pays the cold time: it is in the details, as cold.",
)
NO_WARMUP = Finding(
    code=Code.NO_WARMUP,
    message="With no warm-up, the first trial on each cluster is timed cold.",
    severity="note",
)
WRONG_ANSWER = Finding(
    code=Code.ANSWER_DIFFERS,
    message=sentence("The answer differs from that of pandas and NumPy on the same data."),
)
LEFT_OUT = "That worker count is left out."
INTERRUPTED = "It was interrupted."
NOT_REPEATABLE = "Not run, because the job cannot be repeated."
NO_BASELINE = "not in the baseline run"


def not_run(budget: float | None) -> str:
    if budget:
        return f"Not run within the budget of {duration(budget)}."
    return "Not run: the sweep stopped early."


def partial(budget: float | None) -> Finding:
    why = f"not all trials ran within {duration(budget)}" if budget else "some trials are missing"
    more = sentence(", and give ", option("budget"), " the time for the rest") if budget else ""
    return Finding(
        code=Code.PARTIAL,
        message=f"This run is partial: {why}.",
        fix=sentence("Continue it with ", option("resume", True), more, "."),
    )


def noisy(spread: float) -> Finding:
    return Finding(
        code=Code.NOISY,
        message=f"The repeats are noisy: they differ by more than {spread:.0%}.",
        fix="Use more repeats or a quieter machine.",
    )


def oversubscribed(workers: int, slots: int, cores: float | None) -> Finding:
    who = plural(workers, "worker") + f" with {slots} threads" * (slots > workers)
    verb = "shares" if workers == 1 else "share"
    return Finding(
        code=Code.OVERSUBSCRIBED,
        message=f"{who} {verb} {plural(cores, 'core') if cores else 'too few cores'}.",
        fix="This worker count shows the machine's limit, not how the job would scale on a larger one.",
    )


def answer_differs(baseline: str, how: str) -> Finding:
    """`how` is a whole sentence, and `baseline` says where the first answer was given."""
    return Finding(
        code=Code.ANSWER_DIFFERS,
        message=how.replace("differs:", f"differs from that {baseline}:", 1),
        fix="This worker count is recommended nowhere. Look for a race, or a result that depends "
        "on the partitions, and seed a job that is random.",
    )


def answers_checked(points: int, right: int, failed: int, skipped: int) -> Finding:
    return Finding(
        code=Code.ANSWERS_CHECKED,
        severity="warning" if failed else "note",
        message=f"Of {points} combinations of workload, transport and worker count, {right} gave "
        f"the same answer as pandas and NumPy, {failed} failed and {skipped} were skipped.",
        fix="The run folder holds what a bug report needs." * bool(failed),
    )


def other_work(
    workers: Sequence[int], unit: Literal["tasks", "bytes"], amounts: Sequence[int]
) -> Sentence:
    where = (
        plural(workers[0], "worker")
        if len(workers) == 1
        else f"{workers[0]} and {workers[1]} workers"
    )
    seen = f"ran {listed([f'{count:,}' for count in dict.fromkeys(amounts)][:5])} tasks"
    if unit == "bytes":
        seen = f"read from {min(amounts) / 2**20:,.1f} to {max(amounts) / 2**20:,.1f} MiB of files"
    return sentence(
        f"The trials did different amounts of work, so they are not compared. At {where} they "
        f"{seen}. Give every trial the same input and no results to reuse, as with ",
        option("before_each", "COMMAND"),
        ", and seed a job that is random.",
    )


def efficiency_criterion(efficiency: float, least: float, doubts: Sequence[str]) -> str:
    why = f", but {why_doubted(doubts)}" * bool(doubts)
    return f"efficiency {efficiency:.2f}, least allowed {least:g}{why}"


def spread_criterion(spread: float | None, most: float) -> str:
    seen = "unknown with one repeat" if spread is None else f"{spread:.2f}"
    return f"spread {seen}, most allowed {most:g}"


def slowdown_criterion(slowdown: float, most: float, low: float | None, high: float | None) -> str:
    between = f" (99% interval {low:.2f} to {high:.2f})" if low else ", within the noise"
    return f"{slowdown:.2f} times the baseline run, most allowed {most:g}{between}"
