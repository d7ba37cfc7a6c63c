"""After a change of code: the time of each line before and after, and what each remedy saved."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from gpuscale.analysis import thresholds
from gpuscale.core.trace import Trace
from gpuscale.remedies.results import Advice
from gpuscale.report.results import ComparedLine, HotLine, Line, Point, RemedyOutcome

Place = tuple[object, ...]


def _moved(before: Trace, after: Trace) -> dict[Place, Place]:
    """By side, file and line: its place in the first run. A rewritten block is one place."""
    old, new = (dict(trace["files"].itertuples(index=False)) for trace in (before, after))
    gone, added = [*old.keys() - new.keys()], [*new.keys() - old.keys()]
    renamed = dict(zip(added, gone, strict=True)) if len(gone) == len(added) == 1 else {}
    places: dict[Place, Place] = {}
    for file, text in new.items():
        earlier = renamed.get(file, file)
        was, now = ([each.strip() for each in t.split("\n")] for t in (old.get(earlier, ""), text))
        for kind, start, stop, first, last in SequenceMatcher(None, was, now).get_opcodes():
            same = kind == "equal" or stop - start == last - first
            for n in range(start, stop):
                places["before", earlier, n + 1] = (earlier, (n if same else start) + 1)
            for n in range(first, last) if stop > start else ():
                places["after", file, n + 1] = (earlier, start + (n - first) * same + 1)
    return places


def compared_lines(
    before: Sequence[Line | HotLine], after: Sequence[Line | HotLine], traces: tuple[Trace, Trace]
) -> Iterator[ComparedLine]:
    """The lines whose time changed, largest gain first."""
    places = _moved(*traces)
    sides: dict[tuple[object, ...], dict[str, list[Line | HotLine]]] = {}
    for side, lines in (("before", before), ("after", after)):
        for line in (each for each in lines if each.file):
            place = places.get(key := (side, line.file, line.line), key)
            sides.setdefault(place, {"before": [], "after": []})[side].append(line)
    found = []
    for pair in sides.values():
        old, new = (max(pair[side], key=lambda each: each.seconds, default=None) for side in pair)
        shown = old or new
        assert shown and shown.file
        found.append(
            ComparedLine(
                file=shown.file,
                line=old.line if old else None,
                line_after=new.line if new else None,
                code=shown.code,
                code_after=new.code if new else None,
                before_seconds=sum(each.seconds for each in pair["before"]),
                after_seconds=sum(each.seconds for each in pair["after"]),
            )
        )
    least = thresholds.LISTED_STEP * traces[0].seconds
    changed = (each for each in found if abs(each.before_seconds - each.after_seconds) >= least)
    yield from sorted(changed, key=lambda each: each.after_seconds - each.before_seconds)


def remedy_outcomes(
    before: Point, after: Point, traces: tuple[Trace, Trace]
) -> Iterator[RemedyOutcome]:
    """One for each remedy of the first run. It is still advised only if that is for the same line."""
    won, places = (before.seconds or 0) - (after.seconds or 0), _moved(*traces)

    def same_line(old: Advice, new: Advice) -> bool:
        if not (old.file and new.file):
            return True
        was, now = ("before", old.file, old.line), ("after", new.file, new.line)
        return places.get(was, was) == places.get(now, now)

    for remedy in before.remedies:
        still = any(each.code == remedy.code and same_line(remedy, each) for each in after.remedies)
        kept = won >= max(remedy.low or 0, thresholds.MAJORITY * (remedy.gain_seconds or 0))
        result = "still advised" if still else "kept" if kept else "missed"
        yield RemedyOutcome.model_validate({"remedy": remedy, "won_seconds": won, "result": result})
