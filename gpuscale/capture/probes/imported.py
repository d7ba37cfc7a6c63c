"""The modules that a process has imported."""

import sys
from types import ModuleType


def module_files() -> dict[str, str]:
    """By module. Reading a module's own dictionary does not make a lazy one load."""
    found = {}
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType):
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str):
                found[name] = file
    return found
