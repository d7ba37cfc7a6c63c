"""Ranks the sweeps of a layout study, and says why the slower layouts are slower."""

from collections.abc import Mapping

from gpuscale.core.causes import CAUSES, Kind, by_class
from gpuscale.report.results import Point
from gpuscale.report.selection import Measured
from gpuscale.report.trust import difference
from gpuscale.studies.layout.results import LayoutResult


def rank_layouts(page_cache: str, runs: Mapping[str, tuple[Point, Measured]]) -> list[LayoutResult]:
    """Fastest first. Each run is given by its largest worker count."""
    figures = {}
    for name, (point, _) in runs.items():
        assert point.data and point.seconds and point.first_task_seconds is not None
        figures[name] = {
            "seconds": point.seconds,
            "first_task_seconds": point.first_task_seconds,
            "steady_rows_per_second": point.data.rows / (point.seconds - point.first_task_seconds),
            "io_lost_seconds": point.loss[Kind.IO] or 0.0,
        }

    def rank(name: str, key: str) -> int:
        sign = -1 if key == "steady_rows_per_second" else 1
        return 1 + sum(sign * other[key] < sign * figures[name][key] for other in figures.values())

    order = sorted(runs, key=lambda name: figures[name]["seconds"])
    fastest, results = runs[order[0]][1], []
    for name in order:
        point, measured = runs[name]
        assert point.data
        account = measured.account
        behind = {
            c: (account.causes[c] - fastest.account.causes[c]) / account.slots for c in CAUSES
        }
        judged = difference(fastest.timing, measured.timing).result
        slower = judged == "slower"
        results.append(
            LayoutResult(
                name=name,
                page_cache=page_cache,
                files=point.data.files,
                bytes=point.data.bytes,
                ranks={key: rank(name, key) for key in figures[name]},
                behind=by_class(behind),
                measurably_slower=slower,
                inconclusive=judged == "inconclusive" and measured is not fastest,
                cause=max(behind, key=behind.__getitem__) if slower else None,
                **figures[name],
            )
        )
    return results
