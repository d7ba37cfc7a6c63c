"""The times that logs put beside their samples."""

import re
from collections.abc import Sequence
from datetime import datetime

from dateutil import parser


def _seconds(text: str) -> float:
    if re.fullmatch(r"\d{10}(\.\d*)?|\d{13}", text):  # Since 1970, as `date +%s` gives it.
        return float(text) / (1000 if float(text) > 1e12 else 1)
    if ":" not in text:
        raise ValueError(text)
    return (parser.parse(text, ignoretz=True) - datetime(1970, 1, 1)).total_seconds()


def seconds_from_first(texts: Sequence[str]) -> list[float] | None:
    """None unless all of them are times."""
    try:
        times = [_seconds(each[:40].strip()) for each in texts]
    except (ValueError, ArithmeticError):
        return None
    return [round(each - times[0], 3) for each in times]
