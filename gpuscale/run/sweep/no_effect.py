"""Names the settings that were given, and change nothing about what will run."""

from collections.abc import Iterator, Sequence

from gpuscale.core.finding import Finding, no_effect
from gpuscale.core.spec import Spec
from gpuscale.run.sweep.inputs import Inputs
from gpuscale.run.sweep.resources import Resources

DEFAULTS = Spec()


def is_set(spec: Spec, key: str) -> bool:
    return getattr(spec, key) != getattr(DEFAULTS, key)


def of_params(inputs: Inputs) -> Iterator[Finding]:
    params, manifest = inputs.spec.params, inputs.manifest
    if not (
        inputs.job.builtin
        and "partition_size" in inputs.parameters
        and params.get("partition_size")
    ):
        return
    if str(params.get("files_per_partition", 1)) != "1":
        yield no_effect(
            "partition_size", "files_per_partition is above 1, so files are merged and not split"
        )
    elif manifest and all(file.row_groups <= 1 for file in manifest.files):
        yield no_effect(
            "partition_size", "it splits files at their row groups, and each file has one"
        )


def without_effect(resources: Resources, inputs: Sequence[Inputs]) -> list[Finding]:
    spec, jobs = resources.spec, [each.job for each in inputs]
    read = any(job.builtin or job.script for job in jobs) or any(
        "data" in each.parameters for own in inputs for each in (own, own.setup) if each
    )
    arrays = all(job.builtin and job.builtin.shape != "table" for job in jobs)
    reasons = {
        "gpu": "the workers are CPU workers" * (resources.device != "gpu"),
        "ucx": "no cluster that gpuscale starts here uses UCX"
        * (not spec.cluster.local or set(resources.usable) == {"tcp"}),
        "shuffle": "array workloads do not shuffle" * arrays,
        "rounds": f"there are only {spec.repeats} repeats to spread over them"
        * (spec.rounds > spec.repeats),
        "share_clusters": "there is only one workload" * (len(jobs) == 1),
        "dashboard": "a running cluster keeps its own" * spec.cluster.existing,
        "dataset": "no job names the argument `data`" * (not read),
    }
    found = [no_effect(key, why) for key, why in reasons.items() if why and is_set(spec, key)]
    if spec.data and not read:
        why = "no job names the argument `data`, so the files are only checked for changes"
        found.append(no_effect("data", why).model_copy(update={"severity": "note"}))
    return list(dict.fromkeys([*found, *(each for one in inputs for each in of_params(one))]))
