"""A result in a notebook's cell, where it names Python's arguments instead of flags."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from gpuscale.core.sentences import (
    in_python,
)
from gpuscale.core.words import escaped
from gpuscale.render.blocks import Answers, Heading, Text
from gpuscale.render.pages import Part, parts_html

P = TypeVar("P", bound=Part)


def for_python(part: P) -> P:
    if isinstance(part, Answers):
        return replace(part, rows=[(question, in_python(answer)) for question, answer in part.rows])
    return replace(part, text=in_python(part.text)) if isinstance(part, Text) else part


def page_link(page: Path) -> str:
    """Jupyter follows a link from the notebook's folder, which is the kernel's unless it moved."""
    link = f'<a href="{quote(os.path.relpath(page))}" target="_blank">{escaped(str(page))}</a>'
    return f"<p>The page, with the timeline and every detail: {link}</p>"


def _in_a_cell(part: Part) -> Part:
    if isinstance(part, Heading):  # A heading of a page would enter the notebook's contents.
        return Text(part.text, "lead")
    return for_python(part)


def cell_html(parts: Iterable[Part]) -> str:
    """Jupyter would set the text between two prices as maths. The classes tell MathJax 2 and 3 not to."""
    return (
        '<div class="gpuscale tex2jax_ignore mathjax_ignore" '
        f'style="max-width:62em;overflow-wrap:break-word">{parts_html(map(_in_a_cell, parts))}</div>'
    )
