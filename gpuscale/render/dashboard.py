"""The read-only page inside Dask's dashboard, and the same state as text."""

from collections.abc import Callable, Iterator
from typing import Any

from gpuscale.model.report import LiveState
from gpuscale.model.verdicts import Bottleneck
from gpuscale.render import bottleneck
from gpuscale.render.blocks import Block, Table, Text, as_html
from gpuscale.render.colors import account_bar_html
from gpuscale.render.diagnosis_view import explanation_blocks
from gpuscale.render.words import MISSING, number

PAGE = "gpuscale"
STYLE = """
.bk-clearfix { display: block !important; max-width: 56em; padding: 0 1em; font-size: 15px; }
p { margin: .5em 0; }
table { border-collapse: collapse; } th, td { padding: .2em .6em; border-bottom: 1px solid #ddd; }
.caption { color: #555; margin: 1em 0 .2em; } .warning { color: #7a4b00; }
"""


def settings_text(settings: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())


def round_line(state: LiveState) -> str:
    what = f"{state.workload} on {state.workers_kind}, {settings_text(state.settings)}"
    if state.latest is None:
        return f"{what}: {'the last round failed' if state.rounds else 'starting'}."
    line = f"{what}. Round {state.rounds} took {state.latest.seconds:.2f} s."
    if name := state.latest.bottleneck:
        line += f" Bottleneck: {name} (most time goes to {Bottleneck(name).meaning})."
    return line


def _details(state: LiveState) -> Iterator[Block]:
    if state.latest:
        yield from explanation_blocks(state.latest)
        if state.latest.bottleneck:
            yield bottleneck.in_one_run(state.latest)
    if state.tried:
        yield Table(
            f"Settings tried, measured on {state.workers_kind}",
            ("setting", "rounds", "median s", "bottleneck"),
            [
                (
                    settings_text(row.settings),
                    row.rounds,
                    number(row.seconds),
                    f"failed: {row.error}" if row.error else row.bottleneck or MISSING,
                )
                for row in state.tried
            ],
        )


def live_blocks(state: LiveState) -> Iterator[Block]:
    yield Text(round_line(state), "lead")
    yield from _details(state)


def live_html(state: LiveState) -> str:
    bar = account_bar_html(state.latest.account) if state.latest else ""
    hint = Text(
        "This page only shows. Change settings in the terminal or notebook that started it."
    )
    return as_html([Text(round_line(state), "lead")]) + bar + as_html([*_details(state), hint])


def build_page(current: Callable[[], str], doc: Any) -> None:
    from bokeh.models import Div

    div = Div(text=current(), disable_math=True, sizing_mode="stretch_width", stylesheets=[STYLE])
    doc.title = "Dask: gpuscale"
    doc.add_root(div)
    doc.add_periodic_callback(lambda: div.update(text=current()), 500)
