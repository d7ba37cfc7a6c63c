"""Whether a stored run may be continued."""

from gpuscale.experiments.plan import NOT_MEASURED
from gpuscale.model.errors import InputError
from gpuscale.model.run import RunInfo


def _changes(old: RunInfo, new: RunInfo) -> list[str]:
    before, after = (info.spec.model_dump(exclude=NOT_MEASURED) for info in (old, new))
    changes = [f"{k} was {before[k]!r}, now {after[k]!r}" for k in before if before[k] != after[k]]
    if not changes and old.spec_digest != new.spec_digest:
        changes.append("a secret in the config differs (secrets are not stored: give it again)")
    if changes:
        return changes
    if [(s.workload, s.device) for s in old.series] != [(s.workload, s.device) for s in new.series]:
        return ["the workloads or the device changed"]
    for was, series in zip(old.series, new.series, strict=True):
        if was.job_digest != series.job_digest:
            changes.append(f"the code of the job {series.workload} changed")
        if [p.skipped for p in was.points] != [p.skipped for p in series.points]:
            changes.append("the sizes that can run here changed")
        elif [p.data for p in was.points] != [p.data for p in series.points]:
            changes.append(f"the data of {series.workload} changed")
    machines = [
        (info.hardware.cpu, info.hardware.cores, [gpu.name for gpu in info.hardware.gpus])
        for info in (old, new)
    ]
    if machines[0] != machines[1]:
        changes.append(f"the machine was {machines[0]}, now {machines[1]}")
    if old.versions != new.versions:
        changes.append("the installed versions changed")
    return changes


def require_same(old: RunInfo, new: RunInfo) -> None:
    if old.once:
        raise InputError("Cannot resume: that is one run, not a sweep. Choose another --out.")
    if changes := _changes(old, new):
        raise InputError(
            f"Cannot resume: {'; '.join(dict.fromkeys(changes))}. "
            "Undo that, or start a new run with another --out."
        )
