"""The reasons for a verdict, which a result holds as its `evidence`."""

from collections.abc import Mapping

from gpuscale.analysis.results import CauseShare
from gpuscale.core.causes import CAUSES, LABELS
from gpuscale.core.finding import Finding

SLOWER_TASKS = (
    "The same tasks take longer, and a task stream cannot tell I/O from contention. A sweep can."
)


def unsound(finding: Finding) -> str:
    return f"The recording is unreliable, so there is no verdict. {finding.message}"


def efficient(efficiency: float) -> str:
    return f"Efficiency is {efficiency:.0%}, so little is lost."


def within_noise(lost: float, noise: float) -> str:
    return f"The loss of {lost:.2f} s is within the noise of the repeats ({noise:.2f} s)."


def unexplained(seconds: float) -> str:
    return f"The recorded events do not explain {seconds:.2f} s, the largest part of the loss."


def mixed(lost: float, classes: Mapping[str, float]) -> str:
    both = " and ".join(f"{LABELS[name]} ({seconds:.2f} s)" for name, seconds in classes.items())
    return f"Of {lost:.2f} s lost, {both} cannot be told apart."


def lost_to(lost: float, name: str, seconds: float) -> str:
    return f"Of {lost:.2f} s lost, {seconds:.2f} s went to {LABELS[name]}."


def one_run(useful: float, name: str | None = None, share: float = 0.0) -> str:
    rest = f"; {share:.0%} went to {LABELS[name]}" if name else ""
    return f"The workers computed for {useful:.0%} of the run{rest}."


def idle_by_nvml(busy: float) -> str:
    return (
        f"The tasks kept their threads busy, but NVML saw kernels for only {busy:.0%} of the run. "
        "Without device records, some of the GPUs' idle time is counted as useful below."
    )


def cause(
    share: CauseShare, groups: Mapping[str, float], gained_in_tasks: float, gained_in_class: float
) -> str:
    """A gain of 0 is not mentioned."""
    line = f"{share.seconds:.2f} s ({LABELS[share.kind]}): {CAUSES[share.cause].phrase}"
    if groups:
        line += "; tasks: " + ", ".join(f"'{name}' {s:.2f} s" for name, s in groups.items())
    if gained_in_tasks:
        line += f", less {gained_in_tasks:.2f} s gained in others"
    if gained_in_class:
        line += f"; {gained_in_class:.2f} s was gained elsewhere in that class"
    return f"{line}."
