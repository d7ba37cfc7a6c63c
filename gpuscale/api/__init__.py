"""The Python interface. Import these names from `gpuscale`."""

from gpuscale.api.recording import explain, record, region
from gpuscale.api.runs import Run, compare, load, sweep, tune
from gpuscale.model.errors import GpuscaleError, InputError

__all__ = [
    "GpuscaleError",
    "InputError",
    "Run",
    "compare",
    "explain",
    "load",
    "record",
    "region",
    "sweep",
    "tune",
]
