"""Proving a change, and finding one."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from gpuscale.api.results import Finished, Result, Shown
from gpuscale.capture.programs.scripts import module_program, script_program
from gpuscale.config.settings import validated
from gpuscale.core.errors import InputError
from gpuscale.core.progress import Progress
from gpuscale.render.blocks import Text, as_markdown, as_text
from gpuscale.render.pages import Part, page
from gpuscale.render.progress import progress_here
from gpuscale.studies.fix import results as fixing
from gpuscale.studies.fix.scripts import fix_program
from gpuscale.studies.fix.view import fix_parts
from gpuscale.studies.verify import results as verifying
from gpuscale.studies.verify.comment import junit, junit_cases
from gpuscale.studies.verify.study import verify_revision, verify_scripts
from gpuscale.studies.verify.view import comment_blocks

NOT_ANONYMOUS = "This result quotes your source or data, so it has no anonymous copy."


class Verification(Finished, verifying.Verification):
    """Two forms of a job, which took turns. Its `outcome` is pass, fail or inconclusive."""

    _formats: ClassVar = (*Result._formats, "junit")

    def render(self, format: str = "text", anonymize: bool = False, details: bool = False) -> str:
        """As text, json, html, markdown or junit. The last two are short, and quote no data.

        It has no anonymous copy.
        """
        if anonymize:
            raise InputError(NOT_ANONYMOUS)
        if format == "markdown":
            return as_markdown(comment_blocks(self))
        if format == "junit":
            return junit(self.after.title, junit_cases(self), as_text(comment_blocks(self)))
        return super().render(format)

    def to_frame(self) -> pd.DataFrame:
        """One row for each line whose seconds changed."""
        return pd.DataFrame(line.model_dump() for line in self.lines)


class Fix(Finished, fixing.Fix):
    """A patch that was proved faster with the same answer, or none, and each edit that was tried."""

    _formats: ClassVar = (*Result._formats, "patch")

    def render(self, format: str = "text", anonymize: bool = False, details: bool = False) -> str:
        """As text, json, markdown, html or patch. `patch -p1` also reads the text.

        Markdown and html show the patch without its secrets. It has no anonymous copy.
        """
        if anonymize:
            raise InputError(NOT_ANONYMOUS)
        if format == "markdown" and self.shown_patch:
            return f"{super().render(format)}\n{as_markdown([Text(self.shown_patch, 'code')])}"
        before = "" if format == "patch" else super().render(format)
        return before + (self.patch or "") * (format in ("text", "patch"))

    def to_frame(self) -> pd.DataFrame:
        """One row for each step."""
        return pd.DataFrame(step.model_dump() for step in self.steps)

    def _page(self, shown: Shown) -> str:
        return page(
            "gpuscale: a proved patch" if self.patch else "gpuscale: no patch", self._cell()
        )

    def _cell(self) -> list[Part]:
        return list(fix_parts(self))

    def __repr__(self) -> str:
        return super().__repr__() + (self.shown_patch or "")


def _words(given: str | Sequence[Any], name: str) -> list[str]:
    if isinstance(given, str):
        raise InputError(f"{name} is {given!r}, but should be a list of words.")
    return list(map(str, given))


def verify(
    script: str | Path,
    new: str | Path | None = None,
    *,
    base: str | None = None,
    args: Sequence[Any] = (),
    fail_over: str | float | Sequence[str] | Mapping[str, str | float] = "10%",
    budget: str | float = "10m",
    timeout: str | float = "30m",
    before_each: str | None = None,
    repeat_writes: bool = False,
    own: Sequence[str] = (),
    progress: bool = True,
) -> Verification:
    """Run two forms of a script in turn, and compare their answers and their times.

    - `script`, `new`: the old form and the new one.
    - `base`: a git revision, which is then the old form of `script`.
    - `args`: the arguments that both get.
    - `fail_over`: the sure slowdown that fails; or limits by name, such as `{"time": "10%", "tasks": 0}`.
      `counts` stands for every count that is measured.
    - `budget`: each form runs once, and then for as long as this lasts and the result is open.
    - `timeout`, `before_each`, `repeat_writes`, `own`: as for a sweep.

    Raises InputError for bad input, and GpuscaleError if a form fails or cannot be repeated.

        gpuscale.verify("etl.py", base="HEAD").same_answer
    """
    if (new is None) == (base is None):
        raise InputError("Give two scripts, or one script and the base revision.")
    given: dict[str, Any] = {"fail_over": fail_over, "budget": budget, "timeout": timeout}
    given |= {"before_each": before_each, "repeat_writes": repeat_writes}
    rules, shown = (
        validated(verifying.Rules, given, "verify"),
        progress_here() if progress else Progress(),
    )
    rest = _words(args, "args"), _words(own, "own"), rules, shown
    if base is not None:
        found = verify_revision(base, os.fspath(script), *rest)
    else:
        found = verify_scripts(os.fspath(script), os.fspath(new or ""), *rest)
    return Verification._of(found)._reading(script, new)


def fix(
    script: str | Path,
    args: Sequence[Any] = (),
    *,
    module: bool = False,
    write: bool = False,
    budget: str | float = "10m",
    timeout: str | float = "30m",
    before_each: str | None = None,
    own: Sequence[str] = (),
    progress: bool = True,
) -> Fix:
    """Try the edits of a script's remedies, and keep those that are faster with the same answer.

    - `args`: the script's arguments.
    - `module`: whether `script` is a package, as for `python -m`.
    - `write`: whether to change the files, if they are still as they were measured.
    - `budget`: the job runs once, and an edit is tried only if its proof should end within this.
    - `timeout`, `before_each`, `own`: as for a sweep.

    An interrupted search returns what it has proved. Raises InputError for bad input, and
    GpuscaleError if the job fails or cannot be repeated.

        print(gpuscale.fix("etl.py", ["--day", "2026-01-05"]).patch)
    """
    given = {"budget": budget, "timeout": timeout, "before_each": before_each}
    rules, shown = (
        validated(verifying.Rules, given, "fix"),
        progress_here() if progress else Progress(),
    )
    program = (module_program if module else script_program)(os.fspath(script), _words(own, "own"))
    return Fix._of(fix_program(program, _words(args, "args"), write, rules, shown))._reading(script)
