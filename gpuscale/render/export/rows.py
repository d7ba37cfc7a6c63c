"""A report as flat rows, for CSV and for pandas."""

from typing import Any

from gpuscale.core.causes import GpuActivity
from gpuscale.report.results import Report, ScalingExplanation


def report_rows(report: Report | ScalingExplanation) -> list[dict[str, Any]]:
    """One flat row for each point."""
    nested = {"loss", "account", "causes", "pop", "pairs", "gpu", "achieved", "roofline", "data"}
    nested |= {
        "devices",
        "findings",
        "warnings",
        "evidence",
        "advice",
        "trial_seconds",
        "traceback",
    }
    nested |= {"lines", "steps", "remedies", "left_out", "partial", "partial_seconds"}
    nested |= {"repeats_agreeing", "close_call", "gpu_time", "by_worker"}
    return [
        {
            key: getattr(series, key)
            for key in ("workload", "device", "transport", "scaling", "shuffle")
        }
        | point.model_dump(exclude=nested)
        | {f"loss_{name}": seconds for name, seconds in point.loss.items()}
        | {"advice": point.advice and point.advice.text, "warnings": " ".join(point.warnings)}
        | {"stand_in": series.stand_in, "partial": point.partial}
        | {
            f"gpu_{name}": getattr(point.gpu_time, name, None)
            for name in GpuActivity
            if series.device == "gpu"
        }
        for series in report.series
        for point in series.points
    ]
