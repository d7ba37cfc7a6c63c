"""Tells whether two values that were not stored are the same, and confirms no guess at either.

A fingerprint is `OUTLINE:KEY:MAC`. The MAC is keyed with a secret that stays in this user's cache,
and KEY says which secret that was. OUTLINE, if there is one, is a plain hash of what is not private.
"""

import contextlib
import hashlib
import hmac
import os
import re
import tempfile
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from gpuscale.core.files.places import cache_dir

if TYPE_CHECKING:
    import pandas as pd

_PLAIN_DIGEST = re.compile(r"[0-9a-f]{64}")
"""Of a job's code, in a run of the first release."""
_HASH = re.compile(r"[0-9a-f]{32}")


@cache
def _key_in(folder: Path) -> bytes:
    """Where it cannot be kept, it lasts only as long as the process."""
    file, key = folder / "fingerprint.key", os.urandom(32)
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(
            dir=folder, buffering=0
        ) as new:  # Only its owner reads it.
            new.write(key)
            os.link(new.name, file)  # Of two processes, the first wins.
    with contextlib.suppress(OSError):
        key = file.read_bytes() or key
    return key


def _mac(text: str, key: bytes) -> str:
    return hmac.digest(key, text.encode(errors="replace"), "sha256").hex()[:32]


def fingerprint(text: str, outline: str = "") -> str:
    key = _key_in(cache_dir())
    return f"{outline}:{hashlib.sha256(key).hexdigest()[:8]}:{_mac(text, key)}"


def same(one: str | None, other: str | None) -> bool | None:
    """None if that cannot be told, as for fingerprints from two machines."""
    if one == other or not (one and other):
        return one == other
    a, b = (
        (fingerprint(each) if _PLAIN_DIGEST.fullmatch(each) else each).split(":")
        for each in (one, other)
    )
    if len(a) != len(b):
        return None
    if len(a) == 1 or (a[0] and b[0] and a[0] != b[0]):
        return False
    return a[2] == b[2] if a[1] == b[1] else None


def keyed_hashes(keys: "pd.Series[str]") -> "pd.Series[str]":
    """Dask names a task after a hash of its arguments, which would confirm a guess at them."""
    key = _key_in(cache_dir())
    keyed = cache(lambda token: _mac(token, key))
    return (
        keys.astype(object)
        .str.replace(_HASH, lambda found: keyed(found[0]), regex=True)
        .astype(keys.dtype)
    )
