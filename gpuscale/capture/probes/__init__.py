"""Code that runs inside Dask's scheduler and workers.

It is pickled by value, so a cluster need not have gpuscale installed. Modules here therefore
import no other part of gpuscale, keep no module-level state, and return plain data. They have no
`assert`, which pytest rewrites in the package of a plugin so that it needs pytest.
"""

import importlib
import pkgutil


def ship_by_value() -> None:
    """Call before sending anything from this package to a cluster."""
    import cloudpickle

    for found in pkgutil.iter_modules(__path__):
        cloudpickle.register_pickle_by_value(importlib.import_module(f"{__name__}.{found.name}"))
