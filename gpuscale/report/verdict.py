"""From numbers to a verdict. Nothing here knows which job was run."""

import math
import statistics
from collections.abc import Sequence

from gpuscale.analysis import thresholds
from gpuscale.analysis.account import Account
from gpuscale.analysis.results import CauseShare, GpuTime, GpuUsage
from gpuscale.analysis.stats import standard_error
from gpuscale.core.causes import GOOD_EFFICIENCY, LOSS_CLASSES, ON_DEVICE, ON_HOST, Cause, Kind
from gpuscale.core.finding import Finding
from gpuscale.core.verdicts import Bottleneck, Verdict
from gpuscale.report.loss import Loss
from gpuscale.report.wording import verdicts as wording


def _unsound(findings: Sequence[Finding]) -> tuple[str, str] | None:
    for finding in findings:
        if finding.severity == "unsound":
            return Verdict.UNKNOWN, wording.unsound(finding)
    return None


def undisturbed_error(seconds: Sequence[float]) -> float:
    """The standard error of repeats, some of which another process may have slowed.

    That only adds time, so none counts as further above the median than the least is below it.
    Of two repeats, it is not known which is the usual one.
    """
    cap = 2 * statistics.median(seconds) - min(seconds)
    return standard_error([min(each, cap) for each in seconds])


def scaling_verdict(
    median: Loss, repeats: Sequence[Loss], ideal_error: float, findings: Sequence[Finding]
) -> tuple[str, str]:
    """The verdict and its reason. `ideal_error` is the standard error of the ideal time."""
    if unsound := _unsound(findings):
        return unsound
    if median.efficiency >= GOOD_EFFICIENCY - thresholds.ROUNDING:
        return Verdict.NONE, wording.efficient(median.efficiency)
    error = math.hypot(undisturbed_error([each.seconds for each in repeats]), ideal_error)
    noise = thresholds.STANDARD_ERRORS * error
    if median.seconds <= noise:
        return Verdict.UNKNOWN, wording.within_noise(median.seconds, noise)
    (top, most), (second, runner_up) = sorted(median.classes.items(), key=lambda i: -i[1])[:2]
    if top == Kind.UNEXPLAINED:
        return Verdict.UNKNOWN, wording.unexplained(most)
    if runner_up >= thresholds.CLOSE * most:
        return Verdict.MIXED, wording.mixed(median.seconds, median.classes, top, second)
    lead = statistics.median_low(each.classes[top] - each.classes[second] for each in repeats)
    if runner_up > 0 and lead <= 0:
        return Verdict.MIXED, wording.divided(median.seconds, top, second)
    return top, wording.lost_to(median.seconds, median.classes, top)


def _against_nvml(account: Account, gpus: GpuTime | None) -> tuple[str, str] | None:
    """Without device records, the tasks' computing may hide an idle GPU. NVML's mean shows that."""
    if not (gpus and gpus.source == "nvml" and gpus.reasons):
        return None
    busy = max(gpus.kernel, account.causes[Cause.KERNEL] / (account.seconds * account.slots))
    if busy >= GOOD_EFFICIENCY:
        return None
    sure = busy + thresholds.NVML_WINDOW / account.seconds < GOOD_EFFICIENCY
    return gpus.reasons[0].kind if sure else Verdict.UNKNOWN, wording.idle_by_nvml(busy)


def single_verdict(
    account: Account, findings: Sequence[Finding], gpus: GpuTime | None = None
) -> tuple[str, str]:
    """The verdict on a run with no baseline: where its time went besides computing."""
    if unsound := _unsound(findings):
        return unsound
    shares = {k: v / (account.seconds * account.slots) for k, v in account.classes.items()}
    if shares[Kind.USEFUL] >= GOOD_EFFICIENCY - thresholds.ROUNDING:
        return _against_nvml(account, gpus) or (Verdict.NONE, wording.one_run(shares[Kind.USEFUL]))
    top = max(LOSS_CLASSES, key=shares.__getitem__)
    reason = wording.one_run(shares[Kind.USEFUL], top, shares[top])
    return Verdict.UNKNOWN if top == Kind.UNEXPLAINED else top, reason


def step_verdict(seconds: float, loss: dict[str, float], findings: Sequence[Finding]) -> str:
    """As for a whole run, from one trial."""
    lost = sum(loss.values())
    (top, most), (_, runner_up) = sorted(loss.items(), key=lambda item: -item[1])[:2]
    if _unsound(findings):
        return Verdict.UNKNOWN
    if lost <= (1 - GOOD_EFFICIENCY) * seconds + thresholds.ROUNDING:
        return Verdict.NONE
    if lost < thresholds.JUDGED_STEP or top == Kind.UNEXPLAINED:
        return Verdict.UNKNOWN
    return Verdict.MIXED if runner_up >= thresholds.CLOSE * most else top


def leading_causes(causes: Sequence[CauseShare], least: float) -> tuple[str, ...]:
    """A sentence for each of the leading causes."""
    lines = []
    leading = [each for each in causes if each.kind != Kind.USEFUL and each.seconds >= least]
    for share in leading[:3]:
        groups = dict(list(share.groups.items())[:3])
        in_tasks = sum(groups.values()) - share.seconds
        in_tasks *= in_tasks >= thresholds.OFFSET_SECONDS
        net = sum(each.seconds for each in causes if each.kind == share.kind)
        in_class = (share.seconds - net) * (net < thresholds.OFFSET_SHARE * share.seconds)
        lines.append(wording.cause(share, groups, in_tasks, in_class))
    return tuple(lines)


def bottleneck(account: Account, gpu: GpuUsage | None) -> Bottleneck:
    """Where the largest part of one run's time goes, however well it scales.

    NVML's utilisation counts any kernel, however small, so it never decides alone: it only
    says how much of the time spent computing had a kernel running.
    """
    classes, causes = account.classes, account.causes
    busy = (gpu.utilization or 0.0) * account.seconds * account.slots if gpu else 0.0
    on_device = min(
        causes[Cause.COMPUTE], max(busy - causes[Cause.KERNEL] - causes[Cause.DECODE], 0)
    )
    starving = sum(causes[cause] for cause in ON_HOST) - causes[Cause.COMPUTE]
    on_host = causes[Cause.COMPUTE] - on_device + starving
    blocked = max(on_host - account.on_core, 0)
    seconds = {
        Bottleneck.KERNEL: sum(causes[cause] for cause in ON_DEVICE) + on_device,
        Bottleneck.CPU: on_host - blocked + causes[Cause.CORE_WAIT],
        Bottleneck.BLOCKED: blocked,
        Bottleneck.HOST_DEVICE: causes[Cause.HOST_DEVICE],
        Bottleneck.STORAGE: classes[Kind.IO],
        Bottleneck.NETWORK: classes[Kind.COMMUNICATION] - causes[Cause.HOST_DEVICE],
        Bottleneck.SCHEDULER: classes[Kind.SCHEDULING] - starving,
        Bottleneck.MEMORY: classes[Kind.MEMORY],
        Bottleneck.UNKNOWN: classes[Kind.UNEXPLAINED],
    }
    return max(seconds, key=seconds.__getitem__)
