"""Starts the sweep's workers from a script's process, with what its own workers would have had."""

import ast
import contextlib
import linecache
import multiprocessing.spawn
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from gpuscale.capture.probes.inherited import Inherited
from gpuscale.capture.recording.call_tree import is_users, module_of

_OWN_VARIABLES = ("CUDA_VISIBLE_DEVICES",)
"""Each worker has its own value."""


def keep_the_script_off_workers() -> None:
    """Python runs the main module again in each new process, which a script for threads cannot bear."""
    prepare = multiprocessing.spawn.get_preparation_data

    def prepared(name: str) -> dict[str, Any]:
        chosen = multiprocessing.get_start_method(allow_none=True)
        data = prepare(name)
        if name.startswith("Dask Worker process"):
            multiprocessing.set_start_method(chosen, force=True)  # The script may yet set it.
            return {key: value for key, value in data.items() if not key.startswith("init_main")}
        return data

    multiprocessing.spawn.get_preparation_data = prepared


def _imports_of_main() -> Iterator[str]:
    """Those that no `if __name__ == "__main__"` guards."""
    with contextlib.suppress(AttributeError, SyntaxError, ValueError):
        source = "".join(linecache.getlines(str(sys.modules["__main__"].__file__)))
        for node in ast.parse(source).body:
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield str(node.module)


def _modules(packages: tuple[str, ...], spawns: bool) -> list[str]:
    """The libraries that the user's code has imported, so that no task's time includes that.

    The user's own modules may do anything, so they are imported only where Python would have.
    """
    names = {n: vars(m) for n, m in list(sys.modules.items()) if type(m) is ModuleType}
    whole = {n for n, m in names.items() if not getattr(m.get("__spec__"), "_initializing", False)}
    own = {
        name
        for name, module in names.items()
        if is_users(str(module.get("__file__") or "<frozen>"), module_of(module), packages)
    }
    used = (
        value.__name__ if type(value) is ModuleType else value.__module__
        for name in own
        for value in list(names[name].values())
        if issubclass(type(value), ModuleType | FunctionType | type)
    )
    wanted = [*(name for name in used if name not in own), *(_imports_of_main() if spawns else ())]
    return [name for name in dict.fromkeys(wanted) if name in whole]


def inheritance(
    before: dict[str, str], now: dict[str, str], packages: tuple[str, ...], spawns: bool
) -> Inherited:
    """`before` is the environment with which the script started, and the workers do."""
    names = {*before, *now} - set(_OWN_VARIABLES)
    changed = {n: now.get(n) for n in names if before.get(n) != now.get(n)}
    return Inherited(changed, _modules(packages, spawns))
