"""Sweep a Dask job over worker counts and see where the scaling was lost."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpuscale.api.histories import History, history
    from gpuscale.api.kinds import Comparison, Prediction, ScalingExplanation, Tuning
    from gpuscale.api.machines import LogDiagnosis, Sizing, read_logs, size
    from gpuscale.api.plan_kinds import AutoscalePlan, CostPlan, LayoutStudy
    from gpuscale.api.planning import autoscale, layout, plan
    from gpuscale.api.proofs import Fix, Verification, fix, verify
    from gpuscale.api.recording import Recording, explain, record, region
    from gpuscale.api.results import Result
    from gpuscale.api.runs import Run, compare, load, predict
    from gpuscale.api.session import Live, live
    from gpuscale.api.sweeps import TrialPlan, dry_run, sweep
    from gpuscale.api.tuning import tune
    from gpuscale.core.errors import GpuscaleError, InputError

__version__ = "0.1.0"
__all__ = [
    "AutoscalePlan",
    "Comparison",
    "CostPlan",
    "Fix",
    "GpuscaleError",
    "History",
    "InputError",
    "LayoutStudy",
    "Live",
    "LogDiagnosis",
    "Prediction",
    "Recording",
    "Result",
    "Run",
    "ScalingExplanation",
    "Sizing",
    "TrialPlan",
    "Tuning",
    "Verification",
    "autoscale",
    "compare",
    "dry_run",
    "explain",
    "fix",
    "history",
    "layout",
    "live",
    "load",
    "plan",
    "predict",
    "read_logs",
    "record",
    "region",
    "size",
    "sweep",
    "tune",
    "verify",
]
_HOMES = {
    "api.histories": "History history",
    "api.kinds": "Comparison Prediction ScalingExplanation Tuning",
    "api.machines": "LogDiagnosis Sizing read_logs size",
    "api.plan_kinds": "AutoscalePlan CostPlan LayoutStudy",
    "api.planning": "autoscale layout plan",
    "api.proofs": "Fix Verification fix verify",
    "api.recording": "Recording explain record region",
    "api.results": "Result",
    "api.runs": "Run compare load predict",
    "api.session": "Live live",
    "api.sweeps": "TrialPlan dry_run sweep",
    "api.tuning": "tune",
    "core.errors": "GpuscaleError InputError",
}


if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> Any:
        # Loaded on first use, so that `gpuscale --help` and workers do not import the whole package.
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"gpuscale.{home}"), name)
        raise AttributeError(f"module 'gpuscale' has no attribute {name!r}")


def _as_a_line_magic(lines: list[str]) -> list[str]:
    """A cell magic is handed its cell as text. After a line magic, IPython runs the rest as usual."""
    words = lines[0].split() if lines else []
    if words[:1] != ["%%gpuscale"] or "--fix" in words:  # That one runs the cell's text itself.
        return lines
    return [lines[0][1:], *import_module("IPython.core.inputtransformer2").cell_magic(lines[1:])]


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext gpuscale` adds the `%%gpuscale` magic, and so does `import gpuscale` in IPython."""

    def gpuscale(line: str, cell: str | None = None) -> None:
        """%%gpuscale [--out DIR] [--as NAME]: run the cell once, and show which lines lost time.

        %%gpuscale --fix [--budget TIME] [--as NAME]: find a patch that makes the cell faster.
        """
        import_module("gpuscale.api.magic").run_magic(shell, line, cell)

    shell.register_magic_function(gpuscale, "line_cell")
    if _as_a_line_magic not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.append(_as_a_line_magic)


if _shell := "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
    load_ipython_extension(_shell)


def __dir__() -> list[str]:
    return __all__
