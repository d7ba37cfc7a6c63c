"""Bases that give an editor the fields of each result. At run time, `Result` looks them up."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuscale.capacity.autoscale.results import AutoscalePlan
    from gpuscale.capacity.cost.results import CostPlan
    from gpuscale.capacity.logs.results import LogDiagnosis
    from gpuscale.capacity.sizing.results import Sizing
    from gpuscale.report.results import (
        Comparison,
        Explanation,
        Prediction,
        Report,
        ScalingExplanation,
        Tuning,
    )
    from gpuscale.studies.dry_run.results import TrialPlan
    from gpuscale.studies.layout.results import LayoutStudy
    from gpuscale.studies.live.results import LiveState
else:
    AutoscalePlan = CostPlan = LayoutStudy = ScalingExplanation = TrialPlan = object
    Comparison = Explanation = LiveState = Prediction = Report = Tuning = object
    LogDiagnosis = Sizing = object

__all__ = [
    "AutoscalePlan",
    "Comparison",
    "CostPlan",
    "Explanation",
    "LayoutStudy",
    "LiveState",
    "LogDiagnosis",
    "Prediction",
    "Report",
    "ScalingExplanation",
    "Sizing",
    "TrialPlan",
    "Tuning",
]
