"""Reads text files as people save them."""

import codecs
from pathlib import Path

from dask.utils import format_bytes

from gpuscale.model.errors import InputError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(raw: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252, with any line ends, to text with plain newlines."""
    encoding = next((name for bom, name in _BOMS if raw.startswith(bom)), "utf-8")
    if encoding == "utf-8" and raw[:200].count(0) > len(raw[:200]) / 3:
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | Path, what: str, limit: int) -> str:
    """Raises InputError if the file cannot be read or has more than `limit` bytes."""
    try:
        with open(path, "rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    if len(raw) > limit:
        raise InputError(f"{path} is too large for a {what}: the limit is {format_bytes(limit)}.")
    return decode(raw)
