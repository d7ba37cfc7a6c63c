"""Finds a job without running any of it; and, in the driver process, loads it."""

import ast
import difflib
import hashlib
import importlib
import importlib.util
import inspect
import io
import marshal
import os
import sys
import textwrap
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any

import cloudpickle

from gpuscale.capture.cells import Cell, cells_in, lend
from gpuscale.capture.failures import failure_of
from gpuscale.capture.programs.scripts import (
    Program,
    module_program,
    script_program,
    sources_of,
)
from gpuscale.core.errors import InputError
from gpuscale.privacy.bare_source import outline_of
from gpuscale.privacy.fingerprints import fingerprint
from gpuscale.privacy.source_secrets import secrets_in_source
from gpuscale.run.workloads.catalogue import BUILTINS, Builtin

if TYPE_CHECKING:
    from gpuscale.core.spec import Spec

GIVEN = ("client", "workers", "data", "device")
"""The arguments that a job gets by naming them."""
PREPARED = "prepared"
"""One more, if there is a set-up: its result."""
_INSTALLED = {"site-packages", "dist-packages"}


@dataclass(frozen=True)
class Job:
    name: str
    module: str = ""
    function: str = ""
    root: str | None = None
    """The folder to import it from, unless it is installed."""
    files: tuple[str, ...] = ()
    """Its source and the modules beside it that it imports, relative to the root."""
    pickled: bytes | None = None
    digest: str | None = None
    """Of its source. It would confirm a guess at a secret there, so only a fingerprint is stored."""
    outline: str = ""
    imports: frozenset[str] = frozenset()
    """The top-level modules that its source names, also inside functions."""
    script: Program | None = None
    """What Python is to run as a whole, if it is no function."""
    cells: tuple[Cell, ...] = ()

    @property
    def builtin(self) -> Builtin | None:
        return None if self.pickled or self.script else BUILTINS.get(self.name)

    @property
    def fingerprint(self) -> str | None:
        return self.digest and fingerprint(self.digest, self.outline)

    def secrets(self) -> list[str]:
        """Those that are written in its source."""
        files = (Path(self.root or "", file).read_bytes() for file in self.files)
        sources: list[str | bytes] = [*files, *(cell.source for cell in self.cells)]
        return [secret for source in sources for secret in secrets_in_source(source)]


@dataclass(frozen=True)
class SetupFunction:
    """Marks one of a sweep's functions as its set-up."""

    function: Callable[..., Any]

    def __call__(self, **arguments: Any) -> Any:
        return self.function(**arguments)


def _imports(source: bytes | str) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return set()  # Importing it will say what is wrong.
    names = [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    names += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module]
    return {name.split(".")[0] for name in names}


def _imported_files(root: Path, first: Path) -> list[Path]:
    """A file and, by their import statements, the modules and packages of `root` that it uses."""
    found, queue = {first}, [first]
    while queue:
        package = first.relative_to(root).parts[0].split(".")[0]
        for top in {*_imports(queue.pop().read_bytes()), package} - {"gpuscale"}:
            new = {*root.glob(f"{top}.py"), *root.glob(f"{top}/**/*.py")} - found
            found |= new
            queue += new
    return sorted(found)


def _local_job(name: str, module: str, function: str, root: Path, file: Path) -> Job:
    files = _imported_files(root, file)
    sources = [each.read_bytes() for each in files]
    digest = hashlib.sha256(b"\0".join(sources)).hexdigest()
    imports = frozenset(name for source in sources for name in _imports(source))
    relative = tuple(str(each.relative_to(root)) for each in files)
    return Job(
        name, module, function, str(root), relative, None, digest, outline_of(sources), imports
    )


def find_job(workload: str) -> Job:
    """From NAME, FILE.py:FUNC or MODULE:FUNC. Raises InputError if it is not there."""
    if workload in BUILTINS:
        builtin = BUILTINS[workload]
        return Job(workload, f"gpuscale.run.workloads.{builtin.module}", builtin.function)
    where, _, function = workload.rpartition(":")
    if not where or not function.isidentifier():
        if ".py" in workload:
            stem = workload.partition(".py")[0]
            raise InputError(
                f"Name the function to run in {workload}: {stem}.py:FUNCTION. "
                f"To run the whole file, give --script {stem}.py."
            )
        close = difflib.get_close_matches(workload.lower(), BUILTINS, 1)
        raise InputError(
            f"There is no workload {workload!r}{f'; did you mean {close[0]!r}?' if close else '.'} "
            f"Choose from {', '.join(BUILTINS)}, or give FILE.py:FUNCTION or MODULE:FUNCTION."
        )
    if where.endswith(".py"):
        file = Path(where).absolute()
        if not file.is_file():
            raise InputError(f"There is no job file {where}.")
        return _local_job(f"{file.name}:{function}", file.stem, function, file.parent, file)
    for root in (Path.cwd(), *map(Path, filter(os.path.isdir, sys.path))):
        base = root.joinpath(*where.split("."))
        for file in (base.with_name(f"{base.name}.py"), base / "__init__.py"):
            if file.is_file() and root.name not in _INSTALLED:
                return _local_job(workload, where, function, root.absolute(), file.absolute())
    return Job(workload, where, function)


def program_job(program: Program) -> Job:
    """Its digest covers the modules beside it, and the installed packages that are the user's."""
    root, file = Path(program.root), program.file
    packages = (name for name in program.packages if name != "__main__")
    files = [each for name in packages for each in sources_of(name, program.root) or ()]
    if file:
        files.insert(0, file / "__main__.py" if file.is_dir() else file)
    job = Job(program.name, root=program.root)
    if (
        files
        and root in files[0].parents
        and not _INSTALLED & set(files[0].relative_to(root).parts)
    ):
        job = _local_job(program.name, "", "", root, files[0])
    sources = [each.read_bytes() for each in files if root not in each.parents or not job.files]
    if sources:
        digest = hashlib.sha256(b"\0".join([str(job.digest).encode(), *sources])).hexdigest()
        imports = job.imports.union(*map(_imports, sources))
        job = replace(
            job, digest=digest, outline=job.outline + outline_of(sources), imports=imports
        )
    return replace(job, script=program)


def script_job(spec: "Spec") -> Job:
    """The config's script or module. Raises InputError if Python could not start it."""
    if spec.module:
        files = sources_of(spec.module, os.getcwd()) or ()
        if not {"__main__", spec.module.rpartition(".")[2]} & {file.stem for file in files}:
            why = "is a package with no __main__.py" if files else "is not installed, or here"
            raise InputError(f"{spec.module} {why}. Give what you would give to python -m.")
        return program_job(module_program(spec.module, spec.own))
    program = script_program(str(spec.script), spec.own)
    if program.file and program.file.is_file() and not zipfile.is_zipfile(program.file):
        try:
            compile(program.file.read_bytes(), program.name, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            raise InputError(f"{spec.script} is not valid Python: {error}.") from None
    return program_job(program)


class _WithFileNames(cloudpickle.Pickler):
    """cloudpickle 3.1.3 drops the file's name from code, and with it a job's lines."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def job_from_function(function: Callable[..., Any]) -> Job:
    """For a function of the calling process, such as one from a notebook cell."""
    try:
        _WithFileNames(buffer := io.BytesIO()).dump(function)
        pickled = buffer.getvalue()
    except Exception as error:
        raise InputError(
            f"The job cannot be sent to another process: {error}. It must not refer to a live "
            "Client or an open file; name `client` as an argument instead."
        ) from None
    name = getattr(function, "__name__", type(function).__name__)
    try:
        text = inspect.getsource(function)
    except (OSError, TypeError):
        text = ""
    file = getattr(inspect.getmodule(function), "__file__", None)
    module = getattr(function, "__module__", None) or "__main__"
    if file and "site-packages" not in file and os.path.isfile(file):
        path = Path(file).absolute()
        root = path.parents[module.count(".") + (path.stem == "__init__")]
        return replace(_local_job(name, "", "", root, path), pickled=pickled)
    digest = hashlib.sha256(text.encode() or pickled).hexdigest()
    imports = frozenset(_imports(textwrap.dedent(text)))
    cells = cells_in(pickled)
    return Job(
        name,
        root=os.getcwd(),
        pickled=pickled,
        digest=digest,
        outline=outline_of([textwrap.dedent(text)]),
        imports=imports,
        cells=cells,
    )


def _import(job: Job) -> Any:
    file = Path(job.root or "", f"{job.module}.py")
    if not (job.root and job.name.startswith(file.name + ":")):
        return importlib.import_module(job.module)
    known = None if "." in job.module else importlib.util.find_spec(job.module)
    if known and known.origin == str(file):
        return importlib.import_module(job.module)
    # The name is taken (json.py) or cannot be imported (job.v2.py).
    name = f"gpuscale_job_{job.outline}_{hashlib.sha256(os.fsencode(file)).hexdigest()[:8]}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    del sys.modules[name]  # What cannot be imported is pickled by value.
    return module


def load_job(job: Job) -> Callable[..., Any]:
    """Import the job. Raises InputError, with the user's traceback, if that fails."""
    if job.root and job.root not in sys.path:
        sys.path.insert(0, job.root)
    try:
        if job.pickled:
            lend(job.cells)
            return cloudpickle.loads(job.pickled)
        module = _import(job)
    except BaseException as error:
        raise InputError(f"Cannot load {job.name}:\n{failure_of(error)[1]}") from None
    function = getattr(module, job.function, None)
    if not callable(function):
        own = [k for k, v in vars(module).items() if getattr(v, "__module__", 0) == module.__name__]
        raise InputError(
            f"{job.name} is not a function. That file defines: {', '.join(own) or 'nothing'}."
        )
    if inspect.iscoroutinefunction(function):
        raise InputError(f"{job.name} is async. Give a plain function.")
    return function


def parameters_of(function: Callable[..., Any]) -> dict[str, bool]:
    """Whether each parameter is required. `**` stands for any other keyword."""
    return {
        "**" if each.kind is each.VAR_KEYWORD else name: each.default is each.empty
        and each.kind is not each.VAR_KEYWORD
        for name, each in inspect.signature(function).parameters.items()
        if each.kind is not each.VAR_POSITIONAL
    }
