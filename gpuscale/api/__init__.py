"""The Python interface. Import these names from `gpuscale`."""

# ruff: noqa: F401
from gpuscale.api.histories import History, history
from gpuscale.api.kinds import (
    AutoscalePlan,
    Comparison,
    CostPlan,
    LayoutStudy,
    LogDiagnosis,
    Prediction,
    ScalingExplanation,
    Sizing,
    TrialPlan,
    Tuning,
)
from gpuscale.api.machines import read_logs, size
from gpuscale.api.planning import autoscale, layout, plan
from gpuscale.api.proofs import Fix, Verification, fix, verify
from gpuscale.api.recording import Recording, explain, record, region
from gpuscale.api.results import Result
from gpuscale.api.runs import Run, compare, load, predict, tune
from gpuscale.api.session import Live, live
from gpuscale.api.sweeps import dry_run, sweep
from gpuscale.core.errors import GpuscaleError, InputError
