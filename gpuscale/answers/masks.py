"""What in a job's text tells of the run and not of its result: clocks, addresses and the like."""

import datetime
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import PurePath

_TIMES = "sec(ond)?s?|elapsed|took|duration|time|runtime|wall"
_OTHERS = (
    "ms|time(stamp|d|s)|eta|started|finished|pid|port|host(name)?|n?workers?|n?threads?|cores?"
    "|cpus?|gpus?|process(es)?|rss|memory|n?partitions?|chunks?"
)
_DURATION = re.compile(rf"(?<![a-z])({_TIMES})(?![a-z])", re.I)
ABOUT_THE_RUN = re.compile(rf"(?<![a-z])({_TIMES}|{_OTHERS})(?![a-z])", re.I)
"""A field or a number with such a label may be either, so a difference in it proves nothing."""

_NUMBER = r"\d+(?:[.,]\d+)?(?:e[-+]?\d+)?"
_DAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +"
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_DATE = rf"\d{{1,4}}[-/.](?:\d\d?|{_MONTH})[-/.]\d{{1,4}}"
_DATE += rf"|{_MONTH} +\d\d?,?(?: \d{{4}})?|\d\d? {_MONTH} \d{{4}}"
_YEAR = datetime.date.today().year
_YEARS = f"(?:{_YEAR - 1}|{_YEAR})"
_MASKED = re.compile(
    "|".join(
        [
            r"(?P<kept>\b(?!" + _YEARS + r")\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*)",
            rf"(?:\b{_DAY})?(?:\b(?:{_DATE}),?[T :_])?(?<![\d:])\d\d?:\d\d:\d\d(?:[.,]\d+)?"
            rf"(?: ?[AP]M)?(?:Z| ?[-+]\d\d:?\d\d)?(?: (?:[A-Z]{{3,4}} )?{_YEARS}\b)?",
            rf"(?<!\d){_YEARS}-?\d\d-?\d\d[T_-]?\d\d[-_]?\d\d[-_]?\d\d(?:[._-]?\d+)?",
            r"dask\.array<[^<>]*>|\b1[2-4]\d{13}\b",  # The second is a thread's number.
            r"<(?:Client|Future|Scheduler|Worker|Nanny): [^>]*>|\b\w*Cluster\([^()]*\)",
            r"\b(?:tcp|tls|ucxx?|inproc)://[^\s'\"]+|\b(?:localhost|\d{1,3}(?:\.\d{1,3}){3}):\d+",
            r"\b0x[0-9a-f]{8,}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
            re.escape(tempfile.gettempdir()) + r"/[\w.-]+",
            rf"(?<![\w.])(?:\d+ ?(?:h|min|m) ?)*{_NUMBER} ?(?:[nµum]?s|secs?|seconds?)\b",
            rf"(?<![\w.]){_NUMBER} ?\w{{0,8}}/s(?:ec)?\b",
            r"\[[# ]{10,}\] \| +\d+% Completed|\bOut\[\d+\]",
        ]
    )
)
_DIGIT = re.compile(r"\d|/")


def masked(text: str) -> str:
    """Dates of other years stay, since they are data."""
    if not _DIGIT.search(text):
        return text
    return _MASKED.sub(lambda found: found["kept"] or "…", text)


def could_be_seconds(values: Sequence[object], elapsed: float) -> bool:
    return all(isinstance(each, float) and 0 <= each <= elapsed for each in values)


def is_duration(label: str, values: Sequence[object], elapsed: float) -> bool:
    """Whether both the label and the size say so."""
    return bool(_DURATION.search(label)) and could_be_seconds(values, elapsed)


def without(text: str, paths: Iterable[str], root: str, pid: int) -> str:
    """Masks the process's number, and the names of the files and folders that the job wrote."""
    places = {str(each) for path in paths for each in (path, *PurePath(path).parents)}
    places -= {root, *map(str, PurePath(root).parents)}

    def word(found: re.Match[str]) -> str:
        ours = found[0] == str(pid) or os.path.normpath(os.path.join(root, found[0])) in places
        return "…" if ours else found[0]

    return re.sub(r"[\w./=-]*[\w/]", word, text)
