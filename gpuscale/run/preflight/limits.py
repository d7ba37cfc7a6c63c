"""What this process may use of its machine."""

import runpy
from importlib.util import find_spec
from pathlib import Path


def memory_limit() -> int:
    """Dask's own figure, which heeds a container. Importing all of Dask for it takes half a second."""
    package = find_spec("distributed")
    assert package and package.origin
    return runpy.run_path(str(Path(package.origin).with_name("system.py")))["MEMORY_LIMIT"]
