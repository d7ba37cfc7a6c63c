"""The data and the arguments that each job gets at each worker count."""

import difflib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dask.utils import format_bytes

from gpuscale.capture.probes.page_cache import can_evict
from gpuscale.config.settings import validated
from gpuscale.core.errors import InputError
from gpuscale.core.progress import Progress
from gpuscale.core.snapshot import DataInfo, Manifest, Recipe
from gpuscale.core.spec import BuiltinParams, Spec
from gpuscale.core.typed import Expected
from gpuscale.privacy.fingerprints import fingerprint
from gpuscale.privacy.hidden import secrets_of
from gpuscale.privacy.secrets import redact
from gpuscale.run.driver.messages import TrialRequest
from gpuscale.run.snapshots.files import paths_of
from gpuscale.run.snapshots.generate import cached_folder, load_recipe, make
from gpuscale.run.snapshots.pins import pinned
from gpuscale.run.sweep.resources import Resources
from gpuscale.run.workloads.catalogue import DEFAULT_RECIPES, Builtin
from gpuscale.run.workloads.jobs import GIVEN, PREPARED, Job
from gpuscale.run.workloads.params import as_expected
from gpuscale.run.workloads.sizing import recipe_for
from gpuscale.run.workloads.source import Source


@dataclass(frozen=True)
class Inputs:
    """A job with its snapshot. `worker_counts` are those that will run."""

    spec: Spec
    job: Job
    parameters: dict[str, bool]
    manifest: Manifest | None
    worker_counts: tuple[int, ...]
    setup: "Inputs | None" = None

    @property
    def fingerprint(self) -> str | None:
        """Of the job's code, and the set-up's."""
        if self.setup is None:
            return self.job.fingerprint
        job, first = self.job, self.setup.job
        digest = hashlib.sha256(f"{job.digest} {first.digest}".encode()).hexdigest()
        return fingerprint(digest, job.outline + first.outline)

    def files(self, workers: int) -> int | None:
        """How many of the snapshot's files this worker count reads; None is all."""
        if self.spec.scaling == "strong" or not self.job.builtin or not self.manifest:
            return None
        return len(self.manifest.files) * workers // self.worker_counts[-1]

    def data(self, workers: int) -> DataInfo | None:
        if not self.manifest:
            return None
        info = DataInfo.of(self.manifest, self.files(workers))
        return info.model_copy(
            update={"source": secrets_of(self.spec).distinct().redact(info.source)}
        )

    def work(self, workers: int) -> tuple[float | None, float | None]:
        builtin, manifest = self.job.builtin, self.manifest
        if not (builtin and builtin.work and manifest and manifest.recipe):
            return None, None
        copies = (self.files(workers) or len(manifest.files)) / manifest.recipe.files
        flops, traffic = builtin.work(manifest.recipe, self.spec.params)
        return flops * copies, traffic * copies

    def call(self, device: str, workers: int) -> TrialRequest:
        spec, manifest, names = self.spec, self.manifest, self.parameters
        paths = tuple(paths_of(manifest)[: self.files(workers)]) if manifest else ()
        arguments = {k: v for k, v in spec.params.items() if k in names or "**" in names}
        if self.job.builtin:
            arguments = validated(BuiltinParams, arguments, "params").model_dump(exclude_unset=True)
            assert manifest is not None
            rows = DataInfo.of(manifest, self.files(workers)).rows
            arguments["source"] = Source(paths, device, manifest.recipe, rows)
        given: dict[str, Any] = {"workers": workers, "device": device}
        if manifest:
            given["data"] = manifest.source
        return TrialRequest(
            job=self.job,
            arguments=arguments | {name: value for name, value in given.items() if name in names},
            wants_client="client" in names,
            shuffle=shuffle_method(spec, device),
            timeout=spec.timeout,
            evict=paths if spec.page_cache == "cold" else (),
            label=self.job.name,
            script_args=spec.script_args,
            starting_seconds=(spec.cluster.start_timeout + 90) * bool(self.job.script),
            setup=self.setup.call(device, workers) if self.setup else None,
            wants_prepared=bool(self.setup and (self.job.script or PREPARED in names)),
        )


def shuffle_method(spec: Spec, device: str) -> str:
    """P2P goes through host memory, so GPUs shuffle by tasks on every transport."""
    if spec.shuffle != "auto":
        return spec.shuffle
    return "tasks" if device == "gpu" else "p2p"


def with_expected_params(spec: Spec, jobs: Sequence[dict[str, Expected]]) -> Spec:
    """Each param as its job expects it. If jobs differ, it is the text, and each converts that."""
    params = {}
    for name, given in spec.params_as_typed.items():
        wanted = [each.get(name) or each["**"] for each in jobs if {name, "**"} & set(each)]
        values = [as_expected(name, given, each) for each in wanted or [None]]  # type: ignore[list-item]
        params[name] = next((each for each in values if isinstance(each, str)), values[0])
    return spec.with_params(params)


def check_parameters(
    spec: Spec, jobs: dict[Job, dict[str, bool]], setup: Inputs | None = None
) -> None:
    """Every param must reach a job, and every required argument must be supplied."""
    given, timed = (*GIVEN, PREPARED) if setup else GIVEN, list(jobs)
    if setup and setup.parameters.get(PREPARED):
        raise InputError(f"The set-up {setup.job.name} cannot take `prepared`: it makes it.")
    jobs = jobs | ({setup.job: setup.parameters} if setup else {})
    known = {name for names in jobs.values() for name in names} - {"source", *given}
    for name in spec.params:
        if name in (*given, "source"):
            raise InputError(f"params cannot set {name!r}: gpuscale supplies that argument.")
        if name not in known and "**" not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"They take: {sorted(known)}."
            hint = "Give a script's arguments after --." if spec.program and not close else hint
            raise InputError(f"No workload takes the parameter {name!r}. {hint}")
    for job, names in jobs.items():
        for name in (name for name, required in names.items() if required and not job.builtin):
            if name == "data" and not (spec.data or spec.dataset):
                raise InputError(f"{job.name} needs `data`. Give --data PATH.")
            if name not in given and name not in spec.params:
                fix = "--setup FILE.py:FUNCTION" if name == PREPARED else f"--param {name}=VALUE"
                raise InputError(f"{job.name} needs {name!r}. Give {fix}.")
        # A script can ask its client how many workers it has, and a set-up can grow the data.
        grows = (
            job.builtin or job.script or "workers" in (*names, *(setup.parameters if setup else ()))
        )
        if spec.scaling == "weak" and job in timed and not grows:
            raise InputError(f"For weak scaling, {job.name} must name `workers` and grow with it.")


def _check_fit(spec: Spec, job: Job, manifest: Manifest, worker_counts: tuple[int, ...]) -> None:
    builtin, source = job.builtin, redact(manifest.source)
    if spec.page_cache == "cold" and ("://" in manifest.root or not can_evict()):
        raise InputError(f"page_cache: cold needs local files on Linux, and the data is {source}.")
    if builtin is None:
        return
    if not manifest.columns:
        raise InputError(f"There is no Parquet at {source}, and {job.name} reads Parquet.")
    if missing := [name for name in builtin.columns if name not in manifest.columns]:
        raise InputError(
            f"{job.name} needs the columns {', '.join(missing)}, which {source} lacks. "
            "On your own Parquet, run scan or a job of your own."
        )
    if builtin.shape != "table" and getattr(manifest.recipe, "shape", None) != builtin.shape:
        raise InputError(
            f"{job.name} needs a {builtin.shape} matrix made by `gpuscale snapshot make`, and "
            f"{source} is not one. Leave out --data."
        )
    unit = manifest.recipe.files if manifest.recipe and builtin.shape == "square" else 1
    if spec.scaling == "weak" and any(
        len(manifest.files) * n % (worker_counts[-1] * unit) for n in worker_counts
    ):
        raise InputError(
            f"Weak scaling gives each worker an equal share, and the {len(manifest.files)} files "
            f"of {source} do not divide among {', '.join(map(str, worker_counts))} workers."
        )


def _default_recipe(resources: Resources, builtin: Builtin, copies: int) -> Recipe:
    if not (resources.memory and resources.memory.usable_bytes):
        return load_recipe(DEFAULT_RECIPES[builtin.shape])
    host_bytes = resources.hardware.memory_bytes / copies
    return recipe_for(builtin, resources.speeds, resources.memory.usable_bytes, host_bytes)


def find_snapshots(
    resources: Resources, jobs: list[Job], progress: Progress
) -> dict[Job, Manifest | None]:
    """Make or verify the data of each job that can run."""
    spec, worker_counts = resources.spec, resources.worker_counts
    copies = worker_counts[-1] // worker_counts[0] if spec.scaling == "weak" else 1
    if spec.data and spec.dataset:
        raise InputError("Give either data (your own files) or dataset (a recipe), not both.")
    recipes = [load_recipe(name) for name in spec.dataset]
    shapes = {job.builtin.shape for job in jobs if job.builtin}
    for name, given in zip(spec.dataset, recipes, strict=True):
        if given.shape not in shapes and all(job.builtin for job in jobs):
            raise InputError(
                f"The dataset {name} is a {given.shape}, which no workload here reads."
            )
    made: dict[object, Manifest] = {}
    found: dict[Job, Manifest | None] = {}
    for job in (job for job in jobs if not resources.job_skip_reason(job, worker_counts[0])):
        recipe = next((r for r in recipes if not job.builtin or r.shape == job.builtin.shape), None)
        if job.builtin and not recipe:
            recipe = _default_recipe(resources, job.builtin, copies)
        if spec.data:
            if not made:
                made[spec.data] = pinned(spec.data, spec.data_check == "full", progress.note)
            manifest = made[spec.data]
        elif recipe:
            if recipe not in made:
                if not cached_folder(recipe, copies).exists():
                    size = format_bytes(recipe.rows * recipe.row_bytes * copies)
                    progress.note(f"Making the snapshot {cached_folder(recipe, copies)} ({size})")
                made[recipe] = make(recipe, copies, full=spec.data_check == "full")
            manifest = made[recipe]
        else:
            found[job] = None
            continue
        _check_fit(spec, job, manifest, worker_counts)
        found[job] = manifest
    return found
