"""A result as headings, paragraphs and tables, and those as text, Markdown or HTML."""

import html
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.box import Box
from rich.console import Console, JustifyMethod
from rich.table import Column
from rich.table import Table as Grid

from gpuscale.core.words import escaped, printable

WIDTH = 100
_RULE_UNDER_HEAD = Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    style: str = "plain"
    """`plain`, `lead`, `win` (a remedy that leads), `caption`, `remedy`, `warning`, `failure` or `code`."""
    anchor: str = ""
    """What a `Link` on the same page calls it."""


@dataclass(frozen=True)
class Link:
    """A table's cell that leads to a `Text` or a file. Anywhere but on a page, it is only its words."""

    text: str
    address: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Table:
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]

    def cells(self) -> list[list[str]]:
        return [
            [" ".join(printable(str(c)).split()) for c in row] for row in (self.columns, *self.rows)
        ]

    def numeric(self) -> list[bool]:
        columns = list(zip(*self.cells(), strict=True))
        return [
            all(re.match(r"[-+$(]?\d|-$", c) and len(c) < 24 for c in col[1:]) for col in columns
        ]


@dataclass(frozen=True)
class Answers:
    """Questions, each with its answer."""

    rows: Sequence[tuple[str, str]]


Block = Heading | Text | Table | Answers


def _as_sentences(blocks: Iterable[Block]) -> Iterator[Heading | Text | Table]:
    for block in blocks:
        if isinstance(block, Answers):
            yield from (Text(f"{question} {answer}") for question, answer in block.rows)
        else:
            yield block


def _text_table(table: Table) -> str:
    """No cell is cut or wrapped, and none is read as markup."""
    head, *body = table.cells()
    sides: list[JustifyMethod] = ["right" if right else "left" for right in table.numeric()]
    columns = (Column(name, justify=side) for name, side in zip(head, sides, strict=True))
    grid = Grid(
        *columns, box=_RULE_UNDER_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
    )
    for row in body:
        grid.add_row(*row)
    console = Console(width=sys.maxsize, markup=False, emoji=False, highlight=False)
    lines = ("".join(part.text for part in line) for line in console.render_lines(grid, pad=False))
    return "\n".join([*textwrap.wrap(printable(table.caption), WIDTH), *map(str.rstrip, lines)])


def as_text(blocks: Iterable[Block]) -> str:
    parts = []
    for block in _as_sentences(blocks):
        if isinstance(block, Table):
            parts.append(f"\n{_text_table(block)}\n")
        elif isinstance(block, Heading):
            parts.append(f"\n== {printable(block.text)} ==")
        elif block.style == "code":
            parts.append(textwrap.indent(printable(block.text).rstrip(), "    "))
        else:
            warning = block.style == "warning"
            wrapper = textwrap.TextWrapper(
                WIDTH,
                initial_indent="Warning: " * warning,
                subsequent_indent="  ",
                break_long_words=False,
                break_on_hyphens=False,
            )
            parts.append(
                "\n" * (block.style in ("lead", "win")) + wrapper.fill(printable(block.text))
            )
    return re.sub(r"\n{3,}", "\n\n", "\n".join(parts)).strip("\n") + "\n"


def _literal(text: str) -> str:
    text = html.escape(" ".join(printable(text).split()), quote=False)
    return re.sub(r"([\\`*\[\]|]|\b_|_\b)", r"\\\1", text)


def as_markdown(blocks: Iterable[Block]) -> str:
    parts = []
    for block in _as_sentences(blocks):
        if isinstance(block, Table):
            head, *body = ([_literal(cell) for cell in row] for row in block.cells())
            rule = ["--:" if right else "---" for right in block.numeric()]
            rows = "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))
            parts += [_literal(block.caption), rows]
        elif isinstance(block, Heading):
            parts.append(f"## {_literal(block.text)}")
        elif block.style == "code":
            parts.append(textwrap.indent(printable(block.text).rstrip(), "    "))
        else:
            form = {"warning": "> Warning: {}", "lead": "**{}**"}.get(block.style, "{}")
            parts.append(form.format(_literal(block.text)))
    return "\n\n".join(parts) + "\n"


def _html_cell(value: object, text: str) -> str:
    text = html.escape(text)
    return f'<a href="{escaped(value.address)}">{text}</a>' if isinstance(value, Link) else text


def _html_table(table: Table) -> str:
    sides = ["right" if right else "left" for right in table.numeric()]
    both = zip((table.columns, *table.rows), table.cells(), strict=True)
    rows = "".join(
        "<tr>"
        + "".join(
            f'<{tag} style="text-align:{side}">{_html_cell(value, text)}</{tag}>'
            for value, text, side in zip(values, texts, sides, strict=True)
        )
        + "</tr>"
        for index, (values, texts) in enumerate(both)
        for tag in ["td" if index else "th"]
    )
    caption = f'<p class="caption">{html.escape(table.caption)}</p>'
    return f'{caption}<div class="table" style="overflow-x:auto"><table>{rows}</table></div>'


def _html_answers(answers: Answers) -> str:
    """An answer stands beside its question, or under it where there is no room."""
    rows = "".join(
        '<div style="display:flex;flex-wrap:wrap;margin:.3em 0">'
        f'<strong style="flex:0 0 14.5em">{escaped(question)} </strong>'
        f'<span style="flex:1 1 20em;min-width:0">{escaped(answer)}</span></div>'
        for question, answer in answers.rows
    )
    return f'<div class="answers">{rows}</div>'


_HTML_TEXT = {
    "plain": "<p>{}</p>",
    "remedy": "<p>{}</p>",
    "win": "<p>{}</p>",
    "caption": '<p class="caption">{}</p>',
    "lead": '<p class="lead"><strong>{}</strong></p>',
    "warning": '<p class="warning"><strong>Warning:</strong> {}</p>',
    "failure": '<p class="warning">{}</p>',
    "code": "<pre>{}</pre>",
}


def _html(block: Block) -> str:
    if isinstance(block, Table):
        return _html_table(block)
    if isinstance(block, Answers):
        return _html_answers(block)
    form = "<h3>{}</h3>" if isinstance(block, Heading) else _HTML_TEXT[block.style]
    shown = form.format(escaped(block.text))
    anchor = isinstance(block, Text) and block.anchor
    return f'<div id="{anchor}">{shown}</div>' if anchor else shown


def as_html(blocks: Iterable[Block]) -> str:
    return "\n".join(map(_html, blocks))
