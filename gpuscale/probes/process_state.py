"""What a worker would have inherited, had a script started it."""

import os
import sys


def take_on(folder: str, import_path: list[str], variables: dict[str, str | None]) -> None:
    os.chdir(folder)
    sys.path[:0] = [each for each in import_path if each not in sys.path]
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
