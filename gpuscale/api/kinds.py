"""The results that are only read. `Run`, `Recording` and `Live` do more, and have their own files."""

from gpuscale.api import fields
from gpuscale.api.results import Result


class Prediction(Result, fields.Prediction):
    """Predicted times for each series of a run, each with its range."""


class Comparison(Result, fields.Comparison):
    """Two runs, size by size. `passed` is false if a size failed in the second."""


class Tuning(Result, fields.Tuning):
    """One change, measured against no change."""


class LayoutStudy(Result, fields.LayoutStudy):
    """The same rows in several layouts, fastest first."""


class CostPlan(Result, fields.CostPlan):
    """The cost of each measured size, and the instances that could run it."""


class AutoscalePlan(Result, fields.AutoscalePlan):
    """Simulations of the given policy, of a fixed pool, and of the cheapest policy found."""
