"""Reads text files as people save them."""

import os
import re
from math import inf
from pathlib import Path

from dask.utils import format_bytes

from gpuscale.model.errors import InputError

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
# Colours, modes and window titles in saved terminal output; nvidia-smi underlines its header.
# charset_normalizer rates any text with them as noise, and may then prefer a wrong encoding.
_TERMINAL_CODES = re.compile(rb"\x1b(\[[\d;?]{0,40}[mhlHJK]|\(B|\]\d;[^\x07\n]{0,500}\x07)")


def decode(raw: bytes, source: str = "The file") -> str:
    """With plain newlines, whatever the line ends. Raises InputError if it is not text."""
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
    return str(found).lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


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
