"""Keeps the import paths of earlier releases working. Nothing in the package uses them."""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

PACKAGES = {"harvest": "recording", "onsite": "probes"}
"""Renamed whole, with their modules."""
MOVED = {
    "analysis.account": "analysis.account.trial analysis.thresholds",
    "analysis.advice": "analysis.remedies.ranking analysis.remedies.rule analysis.thresholds",
    "analysis.answers": "analysis.report.answers",
    "analysis.books": "analysis.account.ledger",
    "analysis.ceilings": "analysis.report.ceilings",
    "analysis.client": "analysis.evidence.client",
    "analysis.compare": "analysis.report.compare analysis.thresholds",
    "analysis.explain": "analysis.report.explain",
    "analysis.frames": "analysis.evidence.frames",
    "analysis.inside": "analysis.evidence.inside",
    "analysis.links": "analysis.replay.links analysis.thresholds",
    "analysis.loss": "analysis.report.loss analysis.thresholds",
    "analysis.measured": "analysis.report.selection",
    "analysis.point": "analysis.report.point analysis.thresholds",
    "analysis.predict": "analysis.report.predict analysis.thresholds",
    "analysis.promise": "analysis.replay analysis.thresholds",
    "analysis.replay": "analysis.replay.simulation",
    "analysis.replay_model": "analysis.replay analysis.thresholds",
    "analysis.slots": "analysis.account.worker_rules analysis.thresholds",
    "analysis.stages": "analysis.evidence.stages analysis.thresholds",
    "analysis.stats": "analysis.thresholds",
    "analysis.symptoms": "analysis.evidence.symptoms analysis.thresholds",
    "analysis.transport": "analysis.evidence.transport analysis.thresholds",
    "analysis.verdict": "analysis.report.verdict analysis.thresholds",
    "api.runs": "api.sweeps",
    "clusters.connect": "clusters.foreign",
    "experiments.bench": "experiments.driver.runner workloads.prepared",
    "experiments.calibrate": "experiments.calibrate",
    "experiments.calls": "experiments.driver.messages",
    "experiments.driver": "experiments.driver.process",
    "experiments.driver_main": "experiments.driver.main",
    "experiments.gauging": "experiments.driver.calibration",
    "experiments.ground": "experiments.resources",
    "experiments.live": "experiments.live",
    "experiments.live_bench": "experiments.driver.live",
    "experiments.plan": "experiments.resume",
    "experiments.sweep": "experiments.sweep",
    "planning.measurements": "planning.measurements",
    "preflight.checks": "preflight.gpu_checks preflight.health preflight.library_checks",
    "preflight.devices": "preflight.devices",
    "preflight.nvml": "probes.telemetry",
    "render.charts": "render.released_bokeh",
    "render.dashboard": "render.live_view",
    "render.report_page": "render.notices",
    "render.scaling_charts": "model.exhibits render.timeline",
    "render.words": "model.units",
    "snapshots.files": "snapshots.checks",
    "store.settings": "store.yaml",
    "store.tables": "store.demand_tables",
    "workloads.results": "workloads.answers",
}
"""For a module that is gone or has lost names, the modules that have them now."""
RENAMED = {
    "Bench": "TrialRunner",
    "Books": "Ledger",
    "Call": "TrialRequest",
    "Change": "Remedy",
    "Ground": "Resources",
    "Harvest": "RawEvents",
    "Knobs": "RunContext",
    "Model": "ReplayModel",
    "PATIENCE": "TIMEOUT_SECONDS",
    "Promises": "WhatIf",
    "Visit": "ClusterSession",
    "doubts": "warnings",
    "evidence": "leading_causes",
    "knobs_of": "context_of",
    "transport_obstacle": "transport_skip_reason",
}


def _homes(module: str) -> list[str]:
    name = module.removeprefix("gpuscale.")
    package, dot, rest = name.partition(".")
    homes = [PACKAGES[package] + dot + rest] if package in PACKAGES else MOVED.get(name, "").split()
    return [f"gpuscale.{home}" for home in homes]


def _look_up(module: str, name: str) -> Any:
    for home in [] if name.startswith("__") else _homes(module):
        names = vars(import_module(home))
        for each in (RENAMED.get(name), name):
            if each in names:
                return names[each]
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


class _Loader(SourceFileLoader):
    """Runs the module if it still has a file, and sends the names that it lacks to their homes."""

    def exec_module(self, module: ModuleType) -> None:
        if self.path:
            super().exec_module(module)
        elif not hasattr(module, "__path__"):  # All at once, for `import *` and `dir`.
            names = vars(import_module(_homes(self.name)[0]))
            vars(module).update({k: v for k, v in names.items() if not k.startswith("__")})
        vars(module)["__getattr__"] = partial(_look_up, self.name)


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not (name.startswith("gpuscale.") and _homes(name)):
            return None
        if (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _Loader(name, spec.origin)
            return spec
        package = name.removeprefix("gpuscale.") in PACKAGES
        return ModuleSpec(name, _Loader(name, ""), is_package=package)


def install() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
