"""The reasons for a verdict, which a result holds as its `evidence`."""

from collections.abc import Mapping

from gpuscale.analysis.results import CauseShare
from gpuscale.core.causes import CAUSES, LABELS
from gpuscale.core.finding import Finding
from gpuscale.core.words import VISIBLE, efficiency_percent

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


def _less_gains(lost: float, classes: Mapping[str, float], *named: str) -> str | None:
    """If the named classes lost more than the job did, another gained, and the sum must be shown."""
    seconds = sum(round(classes[name], 2) for name in named)
    gainer = min(classes, key=classes.__getitem__)
    if seconds <= round(lost, 2) or classes[gainer] > -VISIBLE:
        return None
    return (
        f"The other classes gained {seconds - round(lost, 2):.2f} s, above all {LABELS[gainer]}, "
        f"so {lost:.2f} s was lost in all."
    )


def mixed(lost: float, classes: Mapping[str, float], *named: str) -> str:
    both = " and ".join(f"{LABELS[name]} ({classes[name]:.2f} s)" for name in named)
    if gains := _less_gains(lost, classes, *named):
        return f"The losses to {both} cannot be told apart. {gains}"
    return f"Of {lost:.2f} s lost, {both} cannot be told apart."


def divided(lost: float, one: str, other: str) -> str:
    return (
        f"The repeats disagree on whether more of the {lost:.2f} s lost went to {LABELS[one]} "
        f"or to {LABELS[other]}."
    )


def lost_to(lost: float, classes: Mapping[str, float], name: str) -> str:
    went = f"{classes[name]:.2f} s went to {LABELS[name]}."
    gains = _less_gains(lost, classes, name)
    return f"{went} {gains}" if gains else f"Of {lost:.2f} s lost, {went}"


def one_run(useful: float, name: str | None = None, share: float = 0.0) -> str:
    rest = f"; {share:.0%} went to {LABELS[name]}" if name else ""
    return f"The workers computed for {efficiency_percent(useful)} of the run{rest}."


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
