"""What a script's workers take on: its folder, import path, environment and imports."""

import contextlib
import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from distributed import WorkerPlugin

from gpuscale.capture.probes.process_state import RUNS_USERS_CODE


def _set(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


class Inherited(WorkerPlugin):
    """What a worker would have, had this process started it as a script's own cluster does."""

    name = "gpuscale-inherited"

    def __init__(self, variables: dict[str, str | None], modules: Sequence[str]) -> None:
        self.folder, self.path, self.argv = os.getcwd(), list(sys.path), list(sys.argv)
        self.variables, self.modules = variables, modules

    def setup(self, worker: Any) -> None:
        self.before = {name: os.environ.get(name) for name in self.variables}
        os.chdir(self.folder)
        sys.path[:0] = [each for each in self.path if each not in sys.path]
        sys.argv[:] = self.argv
        _set(self.variables | {RUNS_USERS_CODE: "1"})
        for name in self.modules:
            with contextlib.suppress(Exception, SystemExit):  # A task that needs it will say why.
                importlib.import_module(name)

    def teardown(self, worker: Any) -> None:
        _set(self.before)
