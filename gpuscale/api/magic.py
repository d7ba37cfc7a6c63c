"""The `%%gpuscale` cell magic."""

import ast
import hashlib
import importlib
import shlex
from typing import Any

from gpuscale.api.once import finished
from gpuscale.capture.failures import Raised
from gpuscale.capture.recording.one_run import OneRun
from gpuscale.capture.recording.ticker import ticking
from gpuscale.core.errors import GpuscaleError
from gpuscale.privacy.bare_source import outline_of
from gpuscale.privacy.fingerprints import fingerprint
from gpuscale.render.progress import progress_here
from gpuscale.run.store.folders import unused_folder

USAGE = "%%gpuscale [--out DIR] [--as NAME]"


def _options(line: str) -> dict[str, str]:
    from IPython.core.error import UsageError

    words = [
        part
        for word in shlex.split(line, comments=True)
        for part in (word.split("=", 1) if word.startswith("--") else [word])
    ]
    options = dict(zip(words[::2], words[1::2], strict=False))
    named = options.get("--as", "run").isidentifier()
    if len(words) % 2 or options.keys() - {"--out", "--as"} or not named:
        raise UsageError(f"{line.strip()!r} is not understood, so nothing ran. Write {USAGE}.")
    return options


def _compiled(shell: Any, cell: str) -> tuple[Any, Any]:
    """The cell's statements, and its last expression if it ends in one. The magic is line 1."""
    blank = len(cell) - len(cell.lstrip("\n"))
    source = "#%%gpuscale\n" + "\n" * blank + shell.transform_cell(cell)
    file = shell.compile.cache(source, shell.execution_count - 1)
    tree = ast.parse(source, file)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    value = getattr(last, "value", None)
    return compile(tree, file, "exec"), value and compile(ast.Expression(value), file, "eval")


def run_cell(shell: Any, line: str, cell: str) -> Any:
    """Run the cell once, on the cluster that it uses, and show which lines lost the time.

    `--out DIR` names the run folder, and `--as NAME` a variable for the `Run`.
    """
    from IPython.display import display

    options = _options(line)
    folder = unused_folder(options.get("--out"), "cell")
    statements, expression = _compiled(shell, cell)
    importlib.import_module("distributed")
    progress, recording, error = progress_here(), OneRun("cell"), None
    progress.begin(1)
    recording.start()
    try:
        with ticking(recording.progress, progress.within, 2, 2):
            exec(statements, shell.user_ns)
            return eval(expression, shell.user_ns) if expression else None
    except BaseException as raised:
        error = Raised.of(raised)
        raise
    finally:
        recording.stop()
        progress.advance("done")
        progress.end()
        try:
            digest = fingerprint(hashlib.sha256(cell.encode()).hexdigest(), outline_of([cell]))
            run = finished(recording.finish(), folder, "cell", error, digest=digest)
        except GpuscaleError as problem:
            progress.note(str(problem))
        else:
            if name := options.get("--as"):
                shell.user_ns[name] = run
            run._write_page(progress)
            display(run)
