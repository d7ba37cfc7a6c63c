"""Text that reads differently on the command line, in Python, and in an anonymous copy.

A sentence is put together once, from plain text and from pieces that know their other forms.
"""

import builtins
import json
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import WrapValidator

REMOVED = "<removed>"


class Sentence(str):
    """Its value is the command line's form. An f-string keeps only that; `sentence` keeps all."""

    in_python: str
    anonymous: str


Prose = Annotated[
    str, WrapValidator(lambda text, check: text if isinstance(text, Sentence) else check(text))
]
"""The type of a record's field that keeps a Sentence whole."""


def forms(text: str, python: str | None = None, anonymous: str | None = None) -> Sentence:
    made = Sentence(text)
    made.in_python = text if python is None else python
    made.anonymous = text if anonymous is None else anonymous
    return made


def in_python(text: str) -> str:
    return text.in_python if isinstance(text, Sentence) else text


def anonymous(text: str) -> str:
    return text.anonymous if isinstance(text, Sentence) else text


def sentence(*pieces: str, between: str = "") -> Sentence:
    """Empty pieces are left out."""
    kept = list(filter(None, pieces))
    return forms(*(between.join(map(form, kept)) for form in (str, in_python, anonymous)))


def paragraph(sentences: Iterable[str]) -> Sentence:
    return sentence(*sentences, between=" ")


def option(name: str, value: Any = ...) -> Sentence:
    """A flag, which is an argument in Python. A switch has the value True."""
    flag = f"--{name.replace('_', '-')}" + f" {value}" * (value is not ... and value is not True)
    literal = "..." if value is ... else json.dumps(value) if type(value) is str else repr(value)
    return forms(flag, f"{name}={literal}")


def error_text(text: str) -> Sentence:
    """What a job raised or printed may hold anything. Only a built-in exception's name is shared."""
    if isinstance(text, Sentence):
        return text
    kind = text.partition(": ")[0]
    return forms(text, anonymous=f"{kind}: {REMOVED}" if kind in vars(builtins) else REMOVED)
