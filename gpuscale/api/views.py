"""The view of each kind of result."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pydantic import BaseModel

from gpuscale.core.hardware import Ceilings, Diagnosis
from gpuscale.core.snapshot import SnapshotSummary
from gpuscale.render.blocks import Block, as_markdown, as_text
from gpuscale.render.charts import Chart
from gpuscale.render.diagnosis_view import (
    comparison_blocks,
    explanation_blocks,
    tuning_blocks,
)
from gpuscale.render.export.csv import as_csv
from gpuscale.render.machine_view import ceilings_blocks, diagnosis_blocks, snapshot_blocks
from gpuscale.render.pages import Part, page, with_charts
from gpuscale.render.prediction_view import prediction_blocks
from gpuscale.render.report_view import report_blocks, scaling_explanation_blocks
from gpuscale.render.result_charts import comparison_charts, prediction_charts
from gpuscale.report.prediction_results import Prediction
from gpuscale.report.results import Comparison, Explanation, Report, ScalingExplanation, Tuning


class View(NamedTuple):
    title: str
    blocks: Callable[[Any], Iterable[Block]]
    charts: Callable[[Any], Iterable[Chart]] = lambda _: ()


VIEWS: dict[type, View] = {
    Report: View("Scaling report", report_blocks),
    ScalingExplanation: View("Scaling report", scaling_explanation_blocks),
    Explanation: View("One run", explanation_blocks),
    Prediction: View("Prediction", prediction_blocks, prediction_charts),
    Comparison: View("Comparison", comparison_blocks, comparison_charts),
    Tuning: View("Tuning", tuning_blocks, lambda result: comparison_charts(result.comparison)),
    Diagnosis: View("This machine", diagnosis_blocks),
    Ceilings: View("Calibration", ceilings_blocks),
    SnapshotSummary: View("Snapshot", snapshot_blocks),
}


def _of_other_subjects() -> dict[type, View]:
    """They are imported late, since no report needs them."""
    from gpuscale.capacity.autoscale.results import AutoscalePlan
    from gpuscale.capacity.autoscale.view import autoscale_blocks, autoscale_charts
    from gpuscale.capacity.cost.results import CostPlan
    from gpuscale.capacity.cost.view import cost_blocks, cost_charts
    from gpuscale.capacity.logs.results import LogDiagnosis
    from gpuscale.capacity.logs.view import log_blocks, log_charts
    from gpuscale.capacity.sizing.results import Sizing
    from gpuscale.capacity.sizing.view import sizing_blocks, sizing_charts
    from gpuscale.studies.dry_run.results import TrialPlan
    from gpuscale.studies.dry_run.view import trial_plan_blocks
    from gpuscale.studies.fix.results import Fix
    from gpuscale.studies.fix.view import fix_blocks
    from gpuscale.studies.history.results import History
    from gpuscale.studies.history.view import history_blocks
    from gpuscale.studies.layout.results import LayoutStudy
    from gpuscale.studies.layout.view import layout_blocks, layout_charts
    from gpuscale.studies.live.results import LiveState
    from gpuscale.studies.live.view import live_blocks, live_charts
    from gpuscale.studies.verify.results import Verification
    from gpuscale.studies.verify.view import verification_blocks, verification_charts

    return {
        Verification: View("Verification", verification_blocks, verification_charts),
        Fix: View("Fix", fix_blocks),
        History: View("History", history_blocks),
        LiveState: View("Live tuning", live_blocks, live_charts),
        TrialPlan: View("Planned trials", trial_plan_blocks),
        LayoutStudy: View("Data layout", layout_blocks, layout_charts),
        CostPlan: View("Cost", cost_blocks, cost_charts),
        AutoscalePlan: View("Autoscaling", autoscale_blocks, autoscale_charts),
        LogDiagnosis: View("GPU logs", log_blocks, log_charts),
        Sizing: View("Estimated size", sizing_blocks, sizing_charts),
    }


def view_of(result: BaseModel) -> View:
    views = VIEWS if isinstance(result, tuple(VIEWS)) else _of_other_subjects()
    return next(view for kind, view in views.items() if isinstance(result, kind))


def blocks_of(result: BaseModel) -> list[Block]:
    return list(view_of(result).blocks(result))


def formatted(result: BaseModel, form: str) -> str:
    """As `text`, `markdown` or `json`; a report or an explanation also as `csv`."""
    if form == "json":
        return result.model_dump_json(indent=2) + "\n"
    if form == "csv" and isinstance(result, Report | ScalingExplanation | Explanation):
        return as_csv(result)
    return {"text": as_text, "markdown": as_markdown}[form](blocks_of(result))


def result_parts(result: BaseModel) -> tuple[str, list[Part]]:
    view = view_of(result)
    return view.title, with_charts(view.blocks(result), view.charts(result))


def result_page(result: BaseModel) -> str:
    title, parts = result_parts(result)
    return page(f"gpuscale: {title}", parts)
