"""Python imports this before a measured program starts, because its folder is on PYTHONPATH.

It removes its own traces, so the program sees the environment and the path that it was given, and
the program's own Python processes are left alone.
"""

import os
import sys


def _begin() -> None:
    here, before = os.path.dirname(__file__), set(sys.modules)
    folder = os.environ.pop("_GPUSCALE_PROGRAM")
    _, had_path, path = os.environ.pop("PYTHONPATH").partition(os.pathsep)
    if had_path:
        os.environ["PYTHONPATH"] = path
    sys.path.remove(here)
    sys.path_importer_cache.pop(here, None)

    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # The one that this file hid.
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)
        before |= set(sys.modules)
        home = os.path.dirname(os.path.dirname(os.path.dirname(here)))
        sys.path.append(home)  # For a checkout that is not installed.
        try:
            from gpuscale.capture.programs.inside import prepare
        finally:
            sys.path.pop()
        prepare(folder, before)


_begin()
