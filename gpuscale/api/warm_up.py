"""Does, while a job starts, what its report would otherwise begin with."""

from importlib import import_module

from gpuscale.core.run import RunInfo, Trial
from gpuscale.remedies.table import table
from gpuscale.render.pages import page
from gpuscale.report.results import Explanation, Point, Report
from gpuscale.run.preflight import machine


def warm_up(*modules: str) -> None:
    for name in modules:
        import_module(name)
    table()
    machine.packages()
    page("", ())
    for record in (RunInfo, Trial, Report, Point, Explanation):
        record.model_rebuild()
