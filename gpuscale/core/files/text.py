"""Reads text files as people save them."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dask.utils import format_bytes

from gpuscale.core.errors import InputError

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

BLOCK = 2**20
"""Characters that are read at a time from a long file, and the most in one of its lines."""
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
# Colours, modes and window titles in saved terminal output; nvidia-smi underlines its header.
# charset_normalizer rates any text with them as noise, and may then prefer a wrong encoding.
_TERMINAL_CODES = re.compile(rb"\x1b(\[[\d;?]{0,40}[mhlHJK]|\(B|\]\d;[^\x07\n]{0,500}\x07)")


def _matched(raw: bytes, source: str) -> "CharsetMatch":
    from charset_normalizer import from_bytes  # Here, so that opening a run does not import it.

    raw = _TERMINAL_CODES.sub(b"", raw)
    # Tables and configs are too full of symbols for its threshold, and may name other encodings.
    found = from_bytes(
        raw, cp_isolation=ENCODINGS, threshold=inf, preemptive_behaviour=False
    ).best()
    if found is None:
        raise InputError(
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    return found


def decode(raw: bytes, source: str = "The file") -> str:
    """With plain newlines, whatever the line ends. Raises InputError if it is not text."""
    text = str(_matched(raw, source))
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | Path, what: str, limit: int) -> str:
    """Raises InputError if the file cannot be read or has more than `limit` bytes."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size  # Of a pipe it is 0.
            raw = b"" if size > limit else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    if max(size, len(raw)) > limit:
        raise InputError(f"{path} is too large for a {what}: the limit is {format_bytes(limit)}.")
    return decode(raw, str(path))


def read_blocks(path: str | Path, what: str, limit: int) -> Iterator[str]:
    """A file too long to hold, perhaps gzipped, in pieces that end with a line. Raises InputError."""
    codes = re.compile(_TERMINAL_CODES.pattern.decode())
    opener: Any = gzip.open if str(path).endswith(".gz") else open
    try:
        with opener(path, "rb") as file:
            size, read = os.fstat(file.fileno()).st_size, 0
            buffered = io.BufferedReader(file, 2**16)
            text = io.TextIOWrapper(
                buffered, _matched(buffered.peek(), str(path)).encoding, "replace"
            )
            while block := text.read(BLOCK):
                rest = text.readline(BLOCK)
                if max(size, read := read + len(block) + len(rest)) > limit:
                    raise InputError(
                        f"{path} is too large for a {what}: the limit is {format_bytes(limit)}."
                    )
                if len(rest) == BLOCK:
                    raise InputError(f"{path} has a line over the limit of {format_bytes(BLOCK)}.")
                whole = codes.sub("", block + rest).replace("\ufeff", "").replace("\xa0", " ")
                yield whole.removesuffix("\n") + "\n"
    except (OSError, EOFError, zlib.error) as error:
        why = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read the {what} {path}: {why}.") from None
