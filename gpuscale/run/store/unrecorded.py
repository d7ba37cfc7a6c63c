"""The note that a script leaves if it fails before anything is recorded, so that a history shows it.

It is no run, so the same folder still takes the script's next try.
"""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

from gpuscale.capture.failures import Raised
from gpuscale.capture.programs.scripts import Program
from gpuscale.core.base import Record
from gpuscale.core.errors import GpuscaleError
from gpuscale.core.files.atomic import write_text
from gpuscale.core.run import REASON_CHARACTERS
from gpuscale.privacy.secrets import Secrets
from gpuscale.run.store.checkout import commit_of
from gpuscale.run.store.folders import UNRECORDED
from gpuscale.run.sweep.plan import now


class Unrecorded(Record):
    workload: str
    created: str
    reason: str
    commit: str | None


def note_failure(folder: Path, program: Program, raised: Raised, arguments: Sequence[str]) -> None:
    reason = Secrets.here(sys.argv, arguments).redact(raised.redacted()[0])[:REASON_CHARACTERS]
    commit = commit_of(str(program.file) if program.file else None)
    note = Unrecorded(workload=program.name, created=now(), reason=reason, commit=commit)
    with contextlib.suppress(GpuscaleError):
        write_text(folder / UNRECORDED, note.model_dump_json())


def read_failure(folder: Path) -> Unrecorded | None:
    with contextlib.suppress(OSError, ValueError):
        return Unrecorded.model_validate_json((folder / UNRECORDED).read_bytes())
    return None
