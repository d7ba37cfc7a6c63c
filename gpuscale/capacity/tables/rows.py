"""Tells the rows of data in a table from its totals, remarks, section titles and failed runs."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|average|avg|mean|median):?")
_REMARK = re.compile(rf"({_SUMMARY.pattern}|notes?|sources?)\b")
EMPTY = ("", "-", "n/a", "na", "null", "none", "nan")
DID_NOT_RUN = re.compile(
    r"(oom|out.of.memory|dnf|error|timed?.?out|running|pending|skipped)\b.*"
    r"|.*(fail|crash|kill|cancel|abort|preempt).*"
)
_ENDED_WELL = re.compile(r"ok|done|complete\w*|finished|succe\w+|pass(ed)?|true|yes")


class Remarks:
    """A label such as `total` marks a sum, unless it is on several rows: then it names a series."""

    def __init__(self, rows: Iterable[Sequence[str]], key: int) -> None:
        self.key = key
        self.labels = Counter(cell for row in rows for cell in row[:3] if _SUMMARY.fullmatch(cell))

    def include(self, row: Sequence[str], filled: Sequence[str]) -> bool:
        first, key = filled[0], "".join(row[self.key : self.key + 1])
        if is_phrase(filled) or self.labels[first] == 1 or first.startswith(("subtotal", "# ")):
            return True
        has_key = first != key and any(map(str.isdigit, key))
        return not has_key and bool(first[0] == "#" or _REMARK.match(first))


def is_phrase(filled: Sequence[str]) -> bool:
    """Whether the row is one cell of words: a title or a footnote."""
    return len(filled) == 1 and filled[0].lstrip("# ")[:1].isalpha()


def filled_down(labels: Sequence[str]) -> list[str]:
    """A label that is written once stands for the rows below it too, as in a merged cell."""
    filled: list[str] = []
    for label in labels:
        filled.append(label or "".join(filled[-1:]))
    return filled


def _failures(header: str, cells: Sequence[str]) -> list[bool]:
    if re.fullmatch(r"(job |run )?(status|state|result|outcome)", header):
        judged = any(map(_ENDED_WELL.fullmatch, cells))
        return [
            bool(
                DID_NOT_RUN.fullmatch(cell) or (judged and cell and not _ENDED_WELL.fullmatch(cell))
            )
            for cell in cells
        ]
    if re.fullmatch(r"(exit|return) ?(code|status)|rc", header):
        return [bool(cell.strip("0:.")) for cell in cells]
    if re.fullmatch(r"success|succeeded|ok|passed|completed?|finished", header):
        return [cell in ("false", "no", "0") for cell in cells]
    if re.fullmatch(r"error|exception|failure|failed", header):
        return [cell[:1].isalpha() and cell not in (*EMPTY, "false", "no") for cell in cells]
    if re.fullmatch("(is )?warm ?up", header):
        return [cell in ("true", "yes") for cell in cells]
    return [cell in ("warmup", "warm-up", "warm up") for cell in cells]


def untimed_rows(columns: Mapping[str, Sequence[str]]) -> set[int]:
    """Those that some column, given by its header, marks as a run that failed or as a warm-up."""
    marks = (_failures(header, cells) for header, cells in columns.items())
    return {index for column in marks for index, marked in enumerate(column) if marked}
