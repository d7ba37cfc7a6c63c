"""From numbers to a verdict. Nothing here knows which job was run."""

import math
from collections.abc import Sequence

from gpuscale.analysis.account import Account
from gpuscale.analysis.loss import Loss
from gpuscale.analysis.stats import standard_error
from gpuscale.model.causes import CAUSES, GOOD_EFFICIENCY, LABELS, LOSS_CLASSES
from gpuscale.model.finding import Finding
from gpuscale.model.report import CauseShare, GpuUsage

CLOSE = 0.8
"""The second class cannot be told from the first when it is this share of it."""


def _unsound(findings: Sequence[Finding]) -> tuple[str, str] | None:
    for finding in findings:
        if finding.severity == "unsound":
            return "unknown", f"The evidence is unsound. {finding.message}"
    return None


def scaling_verdict(
    median: Loss, repeats: Sequence[Loss], ideal_error: float, findings: Sequence[Finding]
) -> tuple[str, str]:
    """The verdict and its reason. `ideal_error` is the standard error of the ideal time."""
    if unsound := _unsound(findings):
        return unsound
    if median.efficiency >= GOOD_EFFICIENCY - 1e-9:
        return "none", f"Efficiency is {median.efficiency:.0%}, so little is lost."
    noise = 2 * math.hypot(standard_error([each.seconds for each in repeats]), ideal_error)
    if median.seconds <= noise:
        return "unknown", (
            f"The loss of {median.seconds:.2f} s is within the noise of the repeats "
            f"({noise:.2f} s)."
        )
    (top, most), (second, runner_up) = sorted(median.classes.items(), key=lambda i: -i[1])[:2]
    if top == "unexplained":
        return "unknown", f"The evidence does not cover {most:.2f} s, the largest part of the loss."
    leads = [each.classes[top] - each.classes[second] for each in repeats]
    repeats_disagree = min(leads) <= 0 and most - runner_up < 2 * standard_error(leads)
    if runner_up >= CLOSE * most or (runner_up > 0 and repeats_disagree):
        return "mixed", (
            f"Of {median.seconds:.2f} s lost, {LABELS[top]} ({most:.2f} s) and {LABELS[second]} "
            f"({runner_up:.2f} s) cannot be told apart."
        )
    return top, f"Of {median.seconds:.2f} s lost, {most:.2f} s went to {LABELS[top]}."


def single_verdict(account: Account, findings: Sequence[Finding]) -> tuple[str, str]:
    """The verdict on a run with no baseline: where its time went besides computing."""
    if unsound := _unsound(findings):
        return unsound
    shares = {k: v / (account.seconds * account.slots) for k, v in account.classes.items()}
    if shares["useful"] >= GOOD_EFFICIENCY - 1e-9:
        return "none", f"The workers computed for {shares['useful']:.0%} of the run."
    top = max(LOSS_CLASSES, key=shares.__getitem__)
    return "unknown" if top == "unexplained" else top, (
        f"The workers computed for {shares['useful']:.0%} of the run; "
        f"{shares[top]:.0%} went to {LABELS[top]}."
    )


def evidence(causes: Sequence[CauseShare], least: float) -> tuple[str, ...]:
    """A sentence for each of the leading causes."""
    lines = []
    for share in [each for each in causes if each.kind != "useful" and each.seconds >= least][:3]:
        named = list(share.groups.items())[:3]
        groups = ", ".join(f"{name} {s:.2f} s" for name, s in named)
        line = f"{share.seconds:.2f} s ({LABELS[share.kind]}): {CAUSES[share.cause].phrase}"
        line += f"; tasks: {groups}" if groups else ""
        if (offset := sum(s for _, s in named) - share.seconds) >= 0.01:
            line += f", less {offset:.2f} s gained in others"
        net = sum(each.seconds for each in causes if each.kind == share.kind)
        if net < 0.9 * share.seconds:  # Or the cause would seem larger than its class.
            line += f"; {share.seconds - net:.2f} s was gained elsewhere in that class"
        lines.append(line + ".")
    return tuple(lines)


def bottleneck(account: Account, gpu: GpuUsage | None) -> str:
    """Where most of one run's time goes, however well it scales.

    NVML's utilisation counts any kernel, however small, so it never decides alone: it only
    says how much of the time spent computing had a kernel running.
    """
    classes, causes = account.classes, account.causes
    busy = (gpu.utilization or 0.0) * account.seconds * account.slots if gpu else 0.0
    on_device = min(causes["compute"], max(busy - causes["kernel"] - causes["decode"], 0))
    on_host = causes["compute"] - on_device
    blocked = max(on_host - account.on_core, 0)
    seconds = {
        "kernel": causes["kernel"] + on_device,
        "cpu": on_host - blocked + causes["core_wait"],
        "blocked": blocked,
        "host_device": causes["host_device"],
        "storage": classes["io"],
        "network": classes["communication"],
        "scheduler": classes["scheduling"],
        "memory": classes["memory"],
        "unknown": classes["unexplained"],
    }
    return max(seconds, key=seconds.__getitem__)
