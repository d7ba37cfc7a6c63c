"""Sweeps the same rows stored in several ways."""

import hashlib
from pathlib import Path

from filelock import FileLock

from gpuscale.capture.probes.page_cache import can_evict
from gpuscale.core.codes import Code
from gpuscale.core.errors import GpuscaleError, InputError
from gpuscale.core.files.places import cache_dir
from gpuscale.core.finding import Finding
from gpuscale.core.progress import Progress
from gpuscale.core.snapshot import Layout, Manifest
from gpuscale.core.spec import Spec
from gpuscale.core.units import listed
from gpuscale.privacy.secrets import redact
from gpuscale.report.answers import answers_at, compare_answers
from gpuscale.report.build import build_report
from gpuscale.report.selection import failures, measure
from gpuscale.report.trust import caveats
from gpuscale.run.snapshots.files import list_files
from gpuscale.run.snapshots.generate import load_recipe, make
from gpuscale.run.snapshots.pins import find_manifest, pinned
from gpuscale.run.snapshots.rewrite import rewrite
from gpuscale.run.store.runs import require_unused
from gpuscale.run.sweep.trials import new_folder, run_side_by_side
from gpuscale.studies.layout.ranking import rank_layouts
from gpuscale.studies.layout.results import LayoutSpec, LayoutStudy


def _copy(spec: LayoutSpec, original: Manifest, layout: Layout, progress: Progress) -> str:
    """Where the rows lie in this layout. Copies are kept, and verified by the sweep."""
    name = hashlib.sha256(f"{original.digest}{layout.model_dump_json()}".encode()).hexdigest()[:16]
    cache = cache_dir() / "layouts"
    cache.mkdir(parents=True, exist_ok=True)
    target = f"{(spec.storage or str(cache)).rstrip('/')}/{name}"
    with FileLock(cache / f".{name}.lock"):
        manifest = find_manifest(target)
        if manifest is None:
            progress.note(f"Writing {redact(target)}: {layout}")
            manifest = rewrite(original, layout, target)
    return manifest.source


def cache_states(source: str, storage: str | None) -> tuple[list[str], list[Finding]]:
    """The states of the page cache that can be timed, and what the copies' place leaves unknown."""
    findings = []
    caches = ["cold", "warm"]
    if "://" in (storage or "") or not can_evict():
        caches = ["warm"]
        message = "Only warm runs: the page cache can be emptied only for local files on Linux."
        findings.append(Finding(code=Code.NO_COLD_RUNS, message=message))
    if "://" in source and "://" not in (storage or ""):
        message = "The data is on object storage, but the layouts were timed on a local disk."
        findings.append(
            Finding(code=Code.LOCAL_COPIES, message=message, fix="Set storage to a URL.")
        )
    return caches, findings


def study_layouts(spec: LayoutSpec, progress: Progress, rewrite_to: str | None) -> LayoutStudy:
    workloads = spec.workload or ("scan",)
    if len(workloads) > 1 or len(spec.transport) > 1 or spec.scaling == "weak":
        raise InputError("A layout study takes one workload and one transport, in strong scaling.")
    if spec.budget:
        raise InputError("A layout study must run every layout, so it takes no budget. Remove it.")
    if rewrite_to and list_files(rewrite_to).stamps:
        raise InputError(f"{rewrite_to} is not empty. Choose another folder to rewrite into.")
    folder = Path(spec.out) if spec.out else new_folder("layout")
    require_unused(folder)
    original = (
        pinned(spec.data, spec.data_check == "full", progress.note)
        if spec.data
        else make(load_recipe((*spec.dataset, "table-tiny")[0]))
    )
    copies = {name: _copy(spec, original, each, progress) for name, each in spec.layouts.items()}
    caches, findings = cache_states(original.root, spec.storage)

    common = spec.model_dump(exclude={"layouts", "storage", "dataset"}) | {"workload": workloads}
    common["params"] = spec.params_as_typed
    cases = [(cache, name) for cache in caches for name in copies]
    specs = [
        Spec.model_validate(
            common
            | {"data": copies[name], "page_cache": cache, "out": str(folder / f"{name}-{cache}")}
        )
        for cache, name in cases
    ]
    largest, answers = {}, {}
    for case, run in zip(cases, run_side_by_side(specs, progress), strict=True):
        measured = measure(run, 0)
        (series,) = build_report(run, [measured]).series
        if bad := failures(run, 0):
            raise GpuscaleError(f"The job failed in {run.path}: {bad[0].reason}")
        largest[case] = (series.measured[-1], measured[-1])
        answers[case[1]] = answers_at(run, 0, measured[-1].workers, warmups=True)
        findings += caveats(series)
    first = next(iter(answers.values()))
    if odd := [
        name for name, each in answers.items() if compare_answers(first, each).same is False
    ]:
        message = f"The job returned a different result on {listed(odd)}, from the same rows."
        fix = "A hive key leaves the files: scan does not read it, and Dask makes it a category."
        findings.append(Finding(code=Code.ANSWER_DIFFERS, message=message, fix=fix))
    results = [
        result
        for cache in caches
        for result in rank_layouts(cache, {name: largest[cache, name] for name in copies})
    ]
    winner = min(copies, key=lambda name: sum(r.seconds for r in results if r.name == name))
    return LayoutStudy(
        folder=str(folder),
        workload=series.workload,
        device=series.device,
        stand_in=series.stand_in,
        workers=series.measured[-1].workers,
        layouts=spec.layouts,
        results=tuple(results),
        winner=winner,
        rewritten=redact(rewrite(original, spec.layouts[winner], rewrite_to).source)
        if rewrite_to
        else None,
        findings=tuple(dict.fromkeys(findings)),
    )
