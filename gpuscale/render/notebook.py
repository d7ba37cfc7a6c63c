"""A result in a notebook's cell, with advice in Python's words instead of the command line's."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from gpuscale.core.words import escaped
from gpuscale.render.blocks import Answers, Heading, Table, Text
from gpuscale.render.pages import Part, parts_html

_NAMES = (
    "budget ceiling command device fields heads image interval link memory-limit out price repeats "
    "rounds scaling script service-time startup sustained-tflops threads workers workload"
)
_SWITCHES = "force ignore-checks inference measured-only resume"
_FLAG = re.compile(
    rf"(?<!\S)--(?:(?P<switch>{_SWITCHES.replace(' ', '|')})"
    rf"|(?P<name>{_NAMES.replace(' ', '|')})(?: (?P<value>\d+\b|cpu|gpu))?"
    r"|(?P<section>param|set) (?P<key>[\w.]+)=(?P<given>\w+)|set)(?![\w-])"
)
_COMMANDS = {
    "`gpuscale tune`": "`gpuscale.tune(run)`",
    "--details shows": "render(details=True) shows",
}
_REWRITE = re.compile(r"gpuscale snapshot rewrite DATA --out NEW.*")
P = TypeVar("P", bound=Part)


def _literal(value: str) -> str:
    return value if value.isdigit() else {"true": "True", "false": "False"}.get(value, f'"{value}"')


def _argument(flag: re.Match[str]) -> str:
    if flag["switch"]:
        return f"{flag['switch'].replace('-', '_')}=True"
    if flag["name"]:
        return f"{flag['name'].replace('-', '_')}={_literal(flag['value']) if flag['value'] else '...'}"
    if not flag["key"]:
        return "another config key"
    section, _, key = ("params." * (flag["section"] == "param") + flag["key"]).partition(".")
    value = _literal(flag["given"])
    return f'{section}={{"{key}": {value}}}' if key else f"{section}={value}"


def in_python(text: str) -> str:
    """The user's code, which stands between backticks, is left as it is."""
    for command, call in _COMMANDS.items():
        text = text.replace(command, call)
    pieces = _REWRITE.sub('call layout again with rewrite="NEW".', text).split("`")
    pieces[::2] = (_FLAG.sub(_argument, piece).replace("=....", "=...") for piece in pieces[::2])
    return "`".join(pieces)


def for_python(part: P) -> P:
    if isinstance(part, Text) and part.style != "code":
        return replace(part, text=in_python(part.text))
    if isinstance(part, Table):
        return replace(part, caption=in_python(part.caption))
    return part


def page_link(page: Path) -> str:
    """Jupyter follows a link from the notebook's folder, which is the kernel's unless it moved."""
    link = f'<a href="{quote(os.path.relpath(page))}" target="_blank">{escaped(str(page))}</a>'
    return f"<p>The page, with the timeline and every detail: {link}</p>"


def _in_a_cell(part: Part) -> Part:
    if isinstance(part, Heading):  # A heading of a page would enter the notebook's contents.
        return Text(part.text, "lead")
    if isinstance(part, Answers):
        return Answers([(q, in_python(a) if "line" not in q else a) for q, a in part.rows])
    return for_python(part)


def cell_html(parts: Iterable[Part]) -> str:
    body = parts_html(map(_in_a_cell, parts))
    return f'<div class="gpuscale" style="max-width:62em;overflow-wrap:break-word">{body}</div>'
