"""A git revision in a temporary worktree, of which the user's repository is not told.

The worktree stands in a mirror of the checkout's path. What git does not track, such as data, is
linked into that, so paths that are relative to the script or to the working directory still work.
A link to something in the checkout leads to a copy of it.
"""

import contextlib
import filecmp
import os
import subprocess
from collections.abc import Collection
from pathlib import Path

from gpuscale.core.errors import InputError
from gpuscale.studies.verify.gate import same_but_for_comments
from gpuscale.studies.verify.untracked import Untracked

_NEVER_LINKED = ("__pycache__", ".git")
_DOCUMENTS = (".md", ".rst")


def _git(folder: Path, *words: str, **variables: str) -> str:
    """A hook that started gpuscale has set variables that name the user's index."""
    theirs = {
        k: v
        for k, v in os.environ.items()
        if k not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    }
    command = ["git", "-c", "core.splitIndex=false", "-c", f"core.hooksPath={os.devnull}", *words]
    done = subprocess.run(command, cwd=folder, env=theirs | variables, capture_output=True)
    if done.returncode:
        raise InputError(f"git {words[0]} failed in {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).rstrip("\n\0")


def _same_bytes(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


class Worktree:
    """Of the checkout that holds `script`. Raises InputError if the revision does not have that."""

    def __init__(self, revision: str, script: Path, mirror: Path) -> None:
        self.mirror, script = mirror, script.resolve()
        try:
            self.root = Path(_git(script.parent, "rev-parse", "--show-toplevel"))
        except InputError:
            raise InputError(
                f"{script} is in no git checkout. Give two scripts in place of --base."
            ) from None
        try:
            self.commit = commit = _git(
                self.root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
            )
        except InputError:
            raise InputError(
                f"{self.root} has no revision {revision!r}. Give a commit, branch or tag such as "
                "HEAD, and fetch it if the clone is shallow."
            ) from None
        self.tracked = {self.root / each for each in _git(self.root, "ls-files", "-z").split("\0")}
        self.untracked = Untracked(self.root, mirror / ".copies", self.of)
        (here := self.of(self.root)).mkdir(parents=True)
        _git(here, "init", "--quiet")  # For a job that asks git for its root or commit.
        objects = _git(self.root, "rev-parse", "--git-path", "objects")
        (here / ".git/objects/info/alternates").write_text(f"{self.root / objects}\n")
        (here / ".git/HEAD").write_text(f"{commit}\n")
        index = str(here / ".git/index")
        _git(self.root, "read-tree", "--no-sparse-checkout", commit, GIT_INDEX_FILE=index)
        _git(self.root, "checkout-index", "--all", f"--prefix={here}/", GIT_INDEX_FILE=index)
        if not self.of(script).is_file():
            raise InputError(
                f"{revision} has no {script.relative_to(self.root)}. Give two scripts in place of --base."
            )

    def of(self, path: Path) -> Path:
        return self.mirror / path.relative_to(path.anchor)

    def modules(self) -> list[Path]:
        """The checkout's Python files."""
        return [each for each in self.tracked if each.suffix == ".py" and each.is_file()]

    def has_the_same_code(self) -> bool:
        """Whether the checkout differs from the revision only in comments and documents."""

        def same(file: Path) -> bool:
            if file.suffix.lower() in _DOCUMENTS:
                return True
            both = (file, self.of(file))
            is_python = file.suffix == ".py" and all(each.is_file() for each in both)
            return is_python and same_but_for_comments(*(each.read_bytes() for each in both))

        listing = ("diff-index", "--name-only", "--no-renames", "-z", self.commit, "--")
        # This lists a file whose date has changed too, since refreshing the index would write to it.
        files = (self.root / each for each in _git(self.root, *listing).split("\0") if each)
        return all(same(each) or _same_bytes(each, self.of(each)) for each in files)

    def link_the_rest(self, outputs: Collection[Path], working_directory: Path) -> None:
        """The job's `outputs` are not linked, so that the revision writes its own."""
        for folder in {working_directory, *(each.parent for each in outputs)}:
            self.of(folder).mkdir(parents=True, exist_ok=True)
        left_out = {*self.tracked, *outputs, *(p for each in self.tracked for p in each.parents)}
        rest = []
        for walked, inner, _ in os.walk(self.mirror):
            inner[:] = (each for each in inner if each not in _NEVER_LINKED)
            real = Path(os.sep, os.path.relpath(walked, self.mirror))
            with contextlib.suppress(OSError):  # The checkout no longer has it, or it is not ours.
                for each in real.iterdir():
                    if not (
                        each in left_out
                        or each.name in _NEVER_LINKED
                        or os.path.lexists(self.of(each))
                    ):
                        rest.append(each)
        copies = {each: self.untracked.of(each) for each in rest if each.is_relative_to(self.root)}
        self.untracked.copy(list(copies))
        for each in rest:
            self.of(each).symlink_to(copies.get(each, each))
