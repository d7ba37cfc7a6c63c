"""Counts, lists, sums and lengths of time, as sentences and tables give them."""

import math


def money(dollars: float | None) -> str:
    if dollars is None:
        return "-"
    if not 0 < dollars < 0.1:
        return f"${dollars:,.2f}"
    figures = f"{dollars:.{2 - math.floor(math.log10(dollars))}f}"  # Three of them.
    return f"${figures.rstrip('0'):0<4}"


def estimated_money(dollars: float) -> str:
    return f"${dollars:,.0f}" if dollars >= 100 else money(dollars)


def duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 120 else f"{seconds:.3g} s"


def rounded(value: float) -> str:
    """Whole from 100 up, and below that to three figures."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def gigabytes(size: float) -> str:
    return f"{rounded(size / 1e9)} GB"


def plural(count: float, noun: str) -> str:
    many = f"{noun[:-1]}ies" if noun.endswith("y") and noun[-2] not in "aeiou" else f"{noun}s"
    return f"{count:.7g} {noun if count == 1 else many}"


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def worker_counts(counts: list[int]) -> str:
    """Such as "1 worker" or "2, 4 and 8 workers"."""
    return f"{listed([str(count) for count in counts])} worker{'' if counts == [1] else 's'}"
