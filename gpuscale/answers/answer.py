"""Makes a trial's answer from what its job produced, and keys it so that it confirms no guess."""

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpuscale.answers.copies import Copied
from gpuscale.answers.files import Content, Written, content_of, datasets, of_values
from gpuscale.answers.masks import without
from gpuscale.answers.text import text_parts
from gpuscale.answers.values import Reader, form_of, plainer
from gpuscale.core.answer import METHOD, MODULUS, STEPS, Answer, Output, Part
from gpuscale.core.units import listed
from gpuscale.privacy.fingerprints import fingerprint
from gpuscale.privacy.secrets import redact

MOST_OUTPUTS = 50
"""Of each kind."""


def _mac(*facts: object) -> str:
    return fingerprint(repr(facts)).rpartition(":")[2][:16]


def _output(kind: Any, name: str, content: Content, count: int = 1) -> Output:
    parts, unknown = {}, set()
    for label, (digest, role) in content.parts.items():
        exact = digest.exact.hexdigest()
        masks = (int(_mac(label, exact, place), 16) for place in range(3))
        steps = zip(digest.folded(), masks, strict=False)
        parts[_mac(label)] = Part(
            exact=_mac(kind, label, exact),
            numbers=tuple((round(STEPS * number) + mask) % MODULUS for number, mask in steps),
            tolerance=digest.tolerance,
            role="words" if digest.left_out and role == "data" else role,
        )
        unknown |= digest.left_out
    types = (
        f"holds {listed([repr(name) for name in sorted(unknown)[:5]])} values, which cannot be compared",
    )
    return Output(
        kind=kind,
        form=_mac(content.form),
        name=redact(name),
        count=count,
        rows=content.rows,
        parts=parts,
        left_out=content.left_out + types * bool(unknown),
    )


def _guarded(read: Callable[[], Content]) -> Content:
    try:
        return read()
    except OverflowError as limit:
        return Content("", None, {}, (str(limit),))
    except Exception as error:  # A lost digest must not fail the trial.
        return Content("", None, {}, (f"could not be read ({type(error).__name__})",))


def _content(values: Sequence[Any], began: float) -> Content:
    return of_values(values, Reader(began))


def _is_nothing(value: Any, written: Mapping[str, Written]) -> bool:
    """Writers give back nothing, empty arrays or their files' names, once for each partition."""
    if isinstance(value, str):
        return len(value) < 4096 and "\0" not in value and os.path.realpath(value) in written
    if isinstance(value, list | tuple) and value:
        return all(_is_nothing(each, written) for each in value)
    return value is None or (isinstance(value, np.ndarray) and not value.size)


def _fetched(copied: Copied, began: float, written: Mapping[str, Written]) -> Iterator[Output]:
    forms: dict[str, tuple[str, list[Any]]] = {}
    for line, values in copied.of("fetched"):
        for value in values if type(values) is list else [values]:
            if not _is_nothing(value, written):
                form = ""
                with contextlib.suppress(Exception):
                    form = form_of(plainer(value))
                forms.setdefault(form, (line, []))[1].append(value)
    if len(forms) > MOST_OUTPUTS:
        forms = {"": ("", [value for _, values in forms.values() for value in values])}
    for line, values in forms.values():
        yield _output("fetched", line, _guarded(partial(_content, values, began)), len(values))


class Produced(NamedTuple):
    """What a job produced, as plain data that another process can be handed."""

    copied: Copied
    files: dict[str, Written]
    root: str
    began: float
    ended: float
    pid: int = -1


def _printed(printed: bytes, produced: Produced) -> Content:
    text = without(printed.decode(errors="replace"), produced.files, produced.root, produced.pid)
    return Content("", None, text_parts(text, produced.began, produced.ended))


def _written(produced: Produced, known: dict[Any, Content]) -> Iterator[Output]:
    found = datasets(list(produced.files))
    for name, paths in list(found.items())[:MOST_OUTPUTS]:
        files = {path: produced.files[path] for path in paths}
        read = partial(content_of, name, files, produced.began, produced.ended, known)
        shown = paths[0] if len(paths) == 1 and not name.endswith(".zarr") else name
        shown = shown.removeprefix(os.path.join(produced.root, ""))
        yield _output("written", shown, _guarded(read))
    if len(found) > MOST_OUTPUTS:
        beyond = (f"is beyond the first {MOST_OUTPUTS} datasets",)
        yield Output(kind="written", name=f"{len(found) - MOST_OUTPUTS} more", left_out=beyond)


def answer_of(produced: Produced, known: dict[Any, Content] | None = None) -> Answer:
    """What a function returns takes the place of the values that it fetched on the way."""
    copied, began = produced.copied, produced.began
    outputs = [
        _output("returned", "", _guarded(partial(_content, [value], began)))
        for _, value in copied.of("returned")
        if not _is_nothing(value, produced.files)
    ]
    if not outputs:
        outputs += _fetched(copied, began, produced.files)
    for _, printed in copied.of("printed"):
        outputs.append(_output("printed", "", _guarded(partial(_printed, printed, produced))))
    outputs += (
        Output.model_validate({"kind": k, "left_out": [why]}) for k, why in copied.lost.items()
    )
    outputs += _written(produced, {} if known is None else known)
    return Answer(method=METHOD, key=fingerprint("").split(":")[1], outputs=tuple(outputs))
