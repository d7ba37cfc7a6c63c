"""Digests of text. Lines that differ only in their numbers are the rows of one table."""

import re
import time

import numpy as np
import pandas as pd

from gpuscale.answers.digest import TEXT_TOLERANCE, Digest
from gpuscale.answers.masks import ABOUT_THE_RUN, masked
from gpuscale.answers.values import MOST_PARTS, Parts, Reader, cells

MOST_CHARACTERS = 2**22
"""Longer text is compared only for equal lines."""
MOST_STEPS = 100
_NUMBER = re.compile(
    r"((?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?![\d,])|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?)"
)
_LAST_WORD, _FIRST_WORD = (
    re.compile(r"[A-Za-z_]+[ :=#(\[\"']*$"),
    re.compile(r" ?[A-Za-z]+\b(?![:=])"),
)


def _number(text: str) -> int | float:
    text = text.replace(",", "")
    return int(text) if text.lstrip("-").isdigit() and len(text) < 100 else float(text)


def _about_the_run(before: str, after: str, values: list[int | float], elapsed: float) -> bool:
    """By a word beside the numbers, or because each could be the seconds of a step."""
    words = (_LAST_WORD.search(before[-40:]), _FIRST_WORD.match(after))
    return any(word and ABOUT_THE_RUN.search(word[0]) for word in words) or (
        len(values) <= MOST_STEPS
        and all(isinstance(v, float) and 0 <= v <= elapsed for v in values)
    )


def text_parts(text: str, began: float, ended: float) -> Parts:
    """The order of the lines does not count, since tasks finish in any order."""
    reader = Reader(began, TEXT_TOLERANCE)
    lines = [line.rpartition("\r")[2] for line in text.replace("\r\n", "\n").split("\n")]
    if len(text) > MOST_CHARACTERS:
        return reader.table([("lines", cells(lines))], lambda name: True)
    tables: dict[tuple[str, ...], list[list[int | float]]] = {}
    for line in filter(None, (" ".join(masked(each).split()) for each in lines)):
        pieces = _NUMBER.split(line)
        tables.setdefault(tuple(pieces[::2]), []).append(list(map(_number, pieces[1::2])))
    parts: Parts = {}
    whole: list[list[object]] = []
    for words, rows in tables.items():
        columns = {
            str(place): values
            for place, values in enumerate(map(list, zip(*rows, strict=True)))
            if not (began - 1 <= min(values) and max(values) <= time.time() + 1)
        }
        doubted = {
            name
            for name, values in columns.items()
            if _about_the_run(words[int(name)], words[int(name) + 1], values, ended - began)
        }
        if len(tables) > MOST_PARTS:
            kept = (values for name, values in columns.items() if name not in doubted)
            whole += map(list, zip([hash_of(words)] * len(rows), *kept, strict=True))
        elif columns:
            series = ((name, _series(values)) for name, values in columns.items())
            found = reader.table(series, doubted.__contains__)
            parts |= {f"{words} {name}": part for name, part in found.items()}
        else:  # How often it is said may depend on the number of partitions.
            parts[str(words)] = Digest(), "words"
    return reader.table([("lines", cells(list(whole)))]) if whole else reader.few(parts)


def hash_of(words: tuple[str, ...]) -> bytes:
    return repr(words).encode()


def _series(values: list[int | float]) -> pd.Series:
    whole = all(isinstance(each, int) for each in values)
    return cells(list(values)) if whole else pd.Series(np.array(values, dtype=float))
