"""The user's source on a page, with each line's seconds beside it."""

import html
from collections.abc import Iterable, Iterator, Sequence

from gpuscale.core.causes import LOSS_CLASSES
from gpuscale.core.words import VISIBLE, number, printable
from gpuscale.privacy.anonymize import REMOVED
from gpuscale.render.blocks import Block, Text
from gpuscale.render.colors import legend_html
from gpuscale.report.chart_data import Listing
from gpuscale.report.results import Line

WHOLE_LINES = 120
"""Of a longer file, only the surroundings of the lines with time are shown."""
AROUND = 4


def _bar(line: Line, longest: float) -> str:
    parts = "".join(
        f'<span title="{kind.label}: {seconds:.2f} s" '
        f'style="width:{seconds / longest:.1%};background:{kind.color}"></span>'
        for kind in LOSS_CLASSES
        if (seconds := line.loss[kind]) >= VISIBLE
    )
    return f'<span class="bar">{parts}</span>'


def _rows(source: str, timed: dict[int | None, Line], worst: Line, longest: float) -> Iterator[str]:
    gpu = worst.gpu_seconds is not None
    texts = source.rstrip("\n").split("\n")
    near = {(at or 0) + step for at in timed for step in range(-AROUND, AROUND + 1)}
    for at, text in enumerate(texts, 1):
        if len(texts) > WHOLE_LINES and at not in near:
            if at == 1 or at - 1 in near:
                yield f'<tr>{"<td></td>" * (3 + gpu)}<td class="number">...</td><td></td></tr>'
            continue
        cells = [""] * (3 + gpu)
        if line := timed.get(at):
            cells = [number(line.seconds), *[number(line.gpu_seconds)] * gpu]
            cells += [number(line.lost_seconds), _bar(line, longest)]
        marked = ' class="worst"' * (line is worst and worst.lost_seconds >= VISIBLE)
        yield (
            f"<tr{marked}>{''.join(f'<td>{cell}</td>' for cell in cells)}"
            f'<td class="number">{at}</td><td>{html.escape(printable(text))}</td></tr>'
        )


def source_notice(listings: Iterable[Listing]) -> list[Text]:
    holds = any(each.source not in ("", REMOVED) for each in listings)
    words = "This page holds source code of yours. To share it without, use --anonymize."
    return [Text(words, "caption")] * holds


def listing_parts(
    listings: Sequence[Listing], lines: Sequence[Line], workers: str
) -> Iterator[Block | str]:
    """The file with the worst line comes first. An anonymized page has no source."""
    lines = [line for line in lines if max(line.seconds, abs(line.lost_seconds)) >= VISIBLE]
    sources = {each.file: each.source for each in listings if each.source not in ("", REMOVED)}
    longest = max((sum(max(s, 0) for s in line.loss.values()) for line in lines), default=0)
    for file in dict.fromkeys(line.file for line in lines if line.file in sources):
        timed = {line.line: line for line in lines if line.file == file}
        rows = "".join(_rows(sources[str(file)], timed, lines[0], longest))
        gpu = "<th>GPU</th>" * (lines[0].gpu_seconds is not None)
        yield Text(f"Measured on {workers}: seconds beside each line of {file}", "caption")
        yield legend_html(LOSS_CLASSES) + (
            '<div class="table" style="overflow-x:auto"><table class="listing">'
            f"<tr><th>time</th>{gpu}<th>lost</th><th></th><th></th><th></th></tr>{rows}</table></div>"
        )
