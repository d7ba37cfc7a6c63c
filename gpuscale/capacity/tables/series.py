"""Splits the rows of a table of timings into its series."""

import re
from collections.abc import Hashable, Mapping, Sequence

_REPEATS = re.compile(
    r"(run|trial|repeat|repetition|rep|iteration|iter|attempt|sample|seed|round|epoch|id|index|no|#)"
    r"( (id|no|number|index))?|.*\b(date|day|time|timestamp|started|notes?|comments?|remarks?)\b.*"
    r"|.*\b(std|stddev|stdev|sd|err|error|min|max|speed ?up|efficiency|unnamed)\b.*"
)
"""Headers of columns that tell apart the repeats of one measurement, or describe it."""
_JOBS = ("workload", "benchmark", "query", "transport")
"""Rows that differ in these are never one series, even if they have no size in common."""
COUNTED = (
    r"gpus?|workers?|devices?|ranks?|procs?|processes|processors?|np|nodes?|machines?|hosts?"
    r"|executors?|threads?|cores?|cpus?|tasks"
)
COUNT = re.compile(
    rf"((#|n|num|number|no|nb|total|mpi|omp|openmp|cpu|of) ?)*({COUNTED})( count| used| [np])?"
)
"""Headers of what a job can run on more of. Rows that differ in such a count are no repeats."""
MAX_SERIES = 100


def _separates(
    labels: Sequence[Hashable], groups: Sequence[Hashable], workers: Sequence[int]
) -> bool:
    """Whether rows of one size differ in their label, and labels go on from size to size.

    Numbers that were only measured, such as memory, can be equal by chance, so most of them must.
    """
    rows = set(zip(groups, labels, workers, strict=True))
    if len(rows) == len(set(zip(groups, workers, strict=True))):
        return False
    sizes: dict[Hashable, int] = {}
    for group, label, _ in rows:
        sizes[group, label] = sizes.get((group, label), 0) + 1
    going_on = sum(count for count in sizes.values() if count > 1)
    named = any(isinstance(label, str) and label[:1].isalpha() for label in labels)
    return going_on > (0 if named else len(rows) / 2) or (named and len(set(workers)) == 1)


def series_of(workers: Sequence[int], columns: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
    """For each row, its values in the columns that tell the series apart. `columns` are by header."""
    groups: list[tuple[tuple[str, str], ...]] = [()] * len(workers)
    for header, labels in columns.items():
        other_jobs = header in _JOBS and len(set(labels)) > 1
        if (
            COUNT.fullmatch(header)
            and header != "tasks"
            and header.endswith("s")
            and all(map(str.isdigit, labels))
        ):
            sizes = len(set(zip(groups, workers, strict=True)))
            other_jobs = len(set(zip(groups, labels, workers, strict=True))) > sizes
        if other_jobs or (not _REPEATS.fullmatch(header) and _separates(labels, groups, workers)):
            groups = [
                (*group, (header, label)) for group, label in zip(groups, labels, strict=True)
            ]
    return list(map(dict, groups))
