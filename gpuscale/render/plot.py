"""Lines, bands and marks on two axes. Positions are percentages, so a plot fits any width."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gpuscale.core.words import escaped
from gpuscale.render.colors import MUTED, RULE

DASHES = {"solid": "none", "dashed": "7 5", "dotted": "2 4"}
GLYPHS = {"circle": "●", "square": "■", "triangle": "▲", "hollow": "○"}
HEIGHT = 200
MOST_TICKS = 7
MARGIN = 0.04
"""Of an axis, beyond the data."""


def round_ticks(low: float, high: float) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten."""
    unit = 10 ** math.floor(math.log10((high - low) / MOST_TICKS))
    step = next(unit * n for n in (1, 2, 5, 10) if (high - low) / (unit * n) < MOST_TICKS)
    return [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


@dataclass
class Axis:
    """A linear axis begins at zero."""

    label: str
    log: bool = False
    ticks: Mapping[float, str] | None = None
    """Those outside the data are not drawn."""
    values: list[float] = field(default_factory=list)

    def _scaled(self, value: float) -> float:
        return math.log(value) if self.log else value

    def fit(self) -> None:
        scaled = [*map(self._scaled, self.values), *[0.0] * (not (self.log and self.values))]
        low, high = min(scaled), max(scaled)
        margin = MARGIN * (high - low) or 1
        self.low, self.high = low - margin * self.log, high + margin

    def at(self, value: float) -> float:
        return 100 * (self._scaled(value) - self.low) / (self.high - self.low)

    def marks(self) -> list[tuple[float, str]]:
        ticks = self.ticks
        if ticks is None and self.log:
            ticks = {n * 10.0**p: f"{n * 10.0**p:,g}" for p in range(-4, 6) for n in (1, 2, 5)}
        elif ticks is None:
            ticks = {value: f"{value:,g}" for value in round_ticks(self.low, self.high)}
        found: list[tuple[float, str]] = []
        for value, text in sorted(ticks.items()):
            clear = not found or self.at(value) - found[-1][0] > 60 / MOST_TICKS
            if clear and 0 <= self.at(value) <= 100:
                found.append((self.at(value), text))
        return found


def _placed(
    left: float, bottom: float, width: int, style: str, inner: str, title: str = "", link: str = ""
) -> str:
    """A box of 16 px by `width`, centred on a point."""
    tooltip = f' title="{escaped(title)}"' * bool(title)
    box = (
        f'<span{tooltip} style="position:absolute;left:{left:.2f}%;bottom:{bottom:.2f}%;'
        f"width:{width}px;margin-left:{-width // 2}px;margin-bottom:-8px;line-height:16px;"
        f'text-align:center;white-space:nowrap;{style}">{escaped(inner)}</span>'
    )
    return f'<a href="{escaped(link)}">{box}</a>' if link else box


Points = Sequence[tuple[float, float]]


class Plot:
    def __init__(self, x: Axis, y: Axis) -> None:
        self.x, self.y = x, y
        self.shapes: list[tuple[str, Points, str]] = []
        self.points: list[tuple[float, float, str, str, str, str]] = []
        self.legend: dict[str, str] = {}

    def _seen(self, points: Points) -> Points:
        self.x.values += [x for x, _ in points]
        self.y.values += [y for _, y in points]
        return points

    def _name(self, label: str, sample: str) -> None:
        if label:
            self.legend[label] = self.legend.get(label, "") + sample

    def line(
        self,
        x: Iterable[float],
        y: Iterable[float | None],
        color: str,
        label: str = "",
        dash: str = "solid",
    ) -> None:
        """It breaks where `y` is None."""
        style = f'fill="none" stroke="{color}" stroke-width="2" stroke-dasharray="{DASHES[dash]}"'
        for known, run in itertools.groupby(zip(x, y, strict=True), lambda p: p[1] is not None):
            if known:
                points = self._seen([(a, b or 0) for a, b in run])
                self.shapes.append(("polyline", points, style))
        stroke = f"display:inline-block;width:1.4em;vertical-align:middle;border-top:2px {dash}"
        self._name(label, f'<span style="{stroke};color:{color}"></span>')

    def band(
        self,
        x: Sequence[float],
        low: Sequence[float],
        high: Sequence[float],
        color: str,
        label: str = "",
        opacity: float = 0.18,
    ) -> None:
        outline = [*zip(x, low, strict=True), *reversed(list(zip(x, high, strict=True)))]
        self.shapes.append(("polygon", self._seen(outline), f'fill="{color}" opacity="{opacity}"'))
        style = f"color:{color};opacity:{max(opacity, 0.4)}"
        self._name(label, f'<span style="{style}">{GLYPHS["square"]}</span>')

    def marks(
        self,
        points: Iterable[tuple[float, float, str]],
        color: str,
        marker: str,
        label: str = "",
        links: Sequence[str] = (),
    ) -> None:
        """Each point has its tooltip, and may lead to an address."""
        style = f"color:{color}" + ";cursor:default" * (not links)
        for (x, y, tooltip), link in zip(points, links or itertools.repeat(""), strict=False):
            self._seen([(x, y)])
            self.points.append((x, y, style, GLYPHS[marker], tooltip, link))
        self._name(label, f'<span style="color:{color}">{GLYPHS[marker]}</span>')

    def _grid(self) -> Iterator[str]:
        for at, text in self.y.marks():
            rule = f"position:absolute;left:0;right:0;bottom:{at:.2f}%;border-top:1px solid {RULE}"
            yield f'<span style="{rule}"></span>'
            yield _placed(0, at, 48, "margin-left:-54px;text-align:right", text)
        for at, text in self.x.marks():
            yield _placed(at, 0, 48, "margin-bottom:-20px", text)

    def html(self) -> str:
        self.x.fit()
        self.y.fit()
        shapes = "".join(
            f'<{tag} {style} vector-effect="non-scaling-stroke" points="'
            + " ".join(f"{self.x.at(x):.2f},{100 - self.y.at(y):.2f}" for x, y in points)
            + '"/>'
            for tag, points, style in self.shapes
        )
        marks = (_placed(self.x.at(x), self.y.at(y), 16, *rest) for x, y, *rest in self.points)
        legend = "".join(
            f'<span style="margin-right:1em;display:inline-block">{sample} {escaped(label)}</span>'
            for label, sample in self.legend.items()
        )
        return (
            f'<div class="plot" style="font-size:.87em"><div>{escaped(self.y.label)}</div>'
            f'<div style="position:relative;height:{HEIGHT}px;margin:10px 16px 22px 48px;'
            f'border-left:1px solid {MUTED};border-bottom:1px solid {MUTED}">{"".join(self._grid())}'
            '<svg viewBox="0 0 100 100" preserveAspectRatio="none" style="position:absolute;'
            f'left:0;top:0;width:100%;height:100%">{shapes}</svg>{"".join(marks)}</div>'
            f'<div style="text-align:center">{escaped(self.x.label)}</div><div>{legend}</div></div>'
        )
