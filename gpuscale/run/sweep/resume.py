"""Whether a stored run may be continued."""

import hashlib
import json

from gpuscale.core.errors import InputError
from gpuscale.core.run import RunInfo, StoredRun
from gpuscale.core.spec import Spec
from gpuscale.privacy.fingerprints import same
from gpuscale.privacy.secrets import redact

NOT_MEASURED = {"out", "dashboard", "ignore_checks", "data_check", "budget", "note"}
NOT_MEASURED |= {"before_each", "repeat_writes", "expose_ucx"}
"""Settings that may change when a sweep is resumed."""


def spec_digest(spec: Spec) -> str:
    """Later keys count only if they are set, so that a run from before them can be resumed."""
    settings = spec.model_dump(mode="json", exclude=NOT_MEASURED, fallback=repr)
    for section, key in (
        (settings, "check_answers"),
        (settings, "share_clusters"),
        (settings, "max_repeats"),
        (settings, "script"),
        (settings, "module"),
        (settings, "own"),
        (settings, "script_args"),
        (settings, "setup"),
        (settings["cluster"], "tls"),
    ):
        if not section[key]:
            del section[key]
    if spec.workers_per_gpu == 1:
        del settings["workers_per_gpu"]
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()


def _changed_settings(old: RunInfo, new: RunInfo, given: Spec) -> list[str]:
    """A run with no fingerprints may be an older one, whose digest covers its secrets."""
    if not old.hidden and old.spec_digest == spec_digest(given):
        return []
    before, after = (redact(info.spec.model_dump(exclude=NOT_MEASURED)) for info in (old, new))
    changes = [f"{k} was {before[k]!r}, now {after[k]!r}" for k in before if before[k] != after[k]]
    hidden = (
        key for key in new.hidden if key.partition(".")[0] not in ("environment", *NOT_MEASURED)
    )
    secrets = [
        f"the secret in {key} is another"
        for key in hidden
        if same(old.hidden.get(key), new.hidden[key]) is False
    ]
    return changes or secrets or ["the config differs"] * (old.spec_digest != new.spec_digest)


def _changes(old: RunInfo, new: RunInfo, given: Spec) -> list[str]:
    changes = _changed_settings(old, new, given)
    if changes:
        return changes
    if [(s.workload, s.device) for s in old.series] != [(s.workload, s.device) for s in new.series]:
        return ["the workloads or the device changed"]
    for was, series in zip(old.series, new.series, strict=True):
        if same(was.job_digest, series.job_digest) is False:
            changes.append(f"the code of the job {series.workload} changed")
        if [p.skipped for p in was.points] != [p.skipped for p in series.points]:
            changes.append("the worker counts that can run here changed")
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


def require_same(old: RunInfo, new: RunInfo, given: Spec | None = None) -> None:
    """`given` is the new config with its secrets."""
    if old.once:
        raise InputError("Cannot resume: that is one run, not a sweep. Choose another --out.")
    if changes := _changes(old, new, given or new.spec):
        raise InputError(
            f"Cannot resume: {'; '.join(dict.fromkeys(changes))}. "
            "Undo that, or start a new run with another --out."
        )


def require_repeatable(run: StoredRun, spec: Spec) -> None:
    """Raises InputError if the run stopped at its job's writes, and `spec` does not allow for them."""
    for stopped in filter(None, map(run.stopped, range(len(run.info.series)))):
        if not (spec.before_each or spec.repeat_writes):
            raise InputError(str(stopped))
