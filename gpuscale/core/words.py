"""Numbers and names as a reader sees them."""

import html
import re

from gpuscale.core.causes import GOOD_EFFICIENCY

MISSING = "-"
VISIBLE = 0.005
"""Seconds. Less would be printed as 0.00."""
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Task names and paths may hold escape sequences; a terminal must not obey them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def escaped(text: str) -> str:
    return html.escape(printable(text))


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def where_they_differ(one: str, other: str, width: int = 48) -> tuple[str, str]:
    """Both, cut to about `width` characters from just before their first difference."""
    unlike = (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    start = max(next(unlike, min(len(one), len(other))) - width // 4, 0)
    start = min(start, max(len(one), len(other), width) - width)

    def part(text: str) -> str:
        return (
            "..." * (start > 0) + text[start : start + width] + "..." * (len(text) > start + width)
        )

    return part(one), part(other)


def number(value: float | None, pattern: str = ".2f") -> str:
    if value is None:
        return MISSING
    text = format(value, pattern)
    return text if text.strip("-0.%") else text.lstrip("-")


def percent(value: float | None) -> str:
    return number(value, ".0%")


def efficiency_percent(value: float | None) -> str:
    """One that misses the line for good scaling is not rounded up to it."""
    misses = value is not None and round(value, 9) < GOOD_EFFICIENCY
    return percent(min(value or 0, GOOD_EFFICIENCY - 0.01) if misses else value)


def scaled(value: float | None, unit: str = "") -> str:
    """Three figures and an SI prefix."""
    if value is None:
        return MISSING
    for factor, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= 0.9995 * factor:
            value, unit = (
                value / factor,
                f"{prefix} {unit}" if unit[:1].islower() else prefix + unit,
            )
            break
    return f"{value:.3g} {unit}".strip()
