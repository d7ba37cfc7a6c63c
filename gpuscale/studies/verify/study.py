"""`verify`: two scripts, or one script against a git revision."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from gpuscale.capture.programs.scripts import script_program
from gpuscale.core.errors import InputError
from gpuscale.core.progress import Progress
from gpuscale.privacy.secrets import Secrets
from gpuscale.studies.verify.bench import Bench
from gpuscale.studies.verify.forms import Form, Script
from gpuscale.studies.verify.gate import same_but_for_comments
from gpuscale.studies.verify.judging import settled_answer, take_turns, verification
from gpuscale.studies.verify.results import Rules, Verification
from gpuscale.studies.verify.worktree import Worktree

MOST_TURNS = 12


def _verified(
    bench: Bench, old: Form, new: Form, between: Callable[[], None] = lambda: None
) -> Verification:
    """Each form runs once whatever the budget."""
    bench.run(bench.accepted)
    between()
    bench.run(new if bench.accepted is old else old)
    take_turns(bench, old, new, old, MOST_TURNS)
    settled_answer(bench, old, new)
    return verification(bench, old, new)


def verify_scripts(
    old: str,
    new: str,
    arguments: Sequence[str],
    own: Sequence[str],
    rules: Rules,
    progress: Progress,
) -> Verification:
    before, after = (Script(name, script_program(name, own), arguments) for name in (old, new))
    with Bench(before, rules, progress, Secrets.here(arguments), strict=False) as bench:
        one, other = before.program.file, after.program.file
        if one and other and one.is_file() and other.is_file():
            beside = one.resolve().parent == other.resolve().parent  # So they import the same.
            bench.same_code = beside and same_but_for_comments(one.read_bytes(), other.read_bytes())
        return _verified(bench, before, after)


def verify_revision(
    revision: str,
    name: str,
    arguments: Sequence[str],
    own: Sequence[str],
    rules: Rules,
    progress: Progress,
) -> Verification:
    """The working tree runs first, which shows what the job writes."""
    program, here = script_program(name, own), Path.cwd()
    if not (program.file and program.file.is_file()):
        raise InputError(f"{name} is a folder. With --base, give a file.")
    with tempfile.TemporaryDirectory(prefix="worktree-") as mirror:
        tree = Worktree(revision, program.file, Path(os.path.realpath(mirror)))
        script, modules = tree.of(program.file.resolve()), tree.modules()
        # A package that is installed from the checkout is imported from there, by either form.
        theirs = {str(each): tree.of(each) for each in modules if tree.of(each).is_file()}
        before = Script(
            f"{name} at {revision}",
            program._replace(words=(str(script),), root=str(script.parent)),
            arguments,
            checkout=(str(tree.root), str(tree.mirror), str(tree.untracked.folder)),
            sources={**theirs},
            folder=str(tree.of(here)),
        )
        after = Script(name, program, arguments, sources={str(each): each for each in modules})
        with Bench(after, rules, progress, Secrets.here(arguments), strict=False) as bench:
            bench.accepted_is_new, bench.same_code = True, tree.has_the_same_code()

            def link() -> None:
                trials = bench.of(after)
                tree.link_the_rest(list(map(Path, trials.written | trials.touched)), here)
                if tree.untracked.on_another_disk:  # Both forms are timed on the same disk.
                    bench.run(before)
                    del bench.trials[before]
                    tree.untracked.link_the_unchanged()

            return _verified(bench, before, after, link)
