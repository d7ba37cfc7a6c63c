"""What `live` says."""

from collections.abc import Iterator
from typing import Any

from gpuscale.core.units import plural
from gpuscale.core.words import MISSING, number
from gpuscale.render import bottleneck
from gpuscale.render.blocks import Block, Table, Text
from gpuscale.render.charts import Bar, Chart, bars_html, by_class, classes_in
from gpuscale.render.diagnosis_view import explanation_blocks
from gpuscale.render.pages import parts_html, with_charts
from gpuscale.studies.live.results import LiveSetting, LiveState


def settings_text(settings: dict[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())


def won_text(row: LiveSetting) -> str:
    if row.won_seconds is None:
        return MISSING
    won = "won" if row.won_seconds >= 0 else "lost"
    return f"{won} {abs(row.won_seconds):.2f} s against {settings_text(row.against)}"


def round_line(state: LiveState) -> str:
    what = f"{state.workload} on {state.workers_kind}, {settings_text(state.settings)}"
    if state.ended:
        return f"{what}. The session has ended, after {plural(state.rounds, 'round')}."
    if state.latest is None:
        return f"{what}: {'the last round failed' if state.rounds else 'starting'}."
    line = f"{what}. Round {state.rounds} took {state.latest.seconds:.2f} s."
    if name := state.latest.bottleneck:
        line += f" Bottleneck: {name} ({bottleneck.largest_part(name)})."
    return line


def status_line(state: LiveState) -> str:
    """For the bar under a prompt."""
    if state.latest is None:
        return f"{'The last round failed' if state.rounds else 'Starting'}."
    return (
        f"Round {state.rounds}: {state.latest.seconds:.2f} s, bottleneck {state.latest.bottleneck}, "
        f"{settings_text(state.settings)}"
    )


def setting_line(row: LiveSetting) -> str:
    line = f"{settings_text(row.settings)}: {number(row.seconds)} s a round."
    return line + f" That {won_text(row)}." * bool(row.against)


def live_blocks(state: LiveState) -> Iterator[Block]:
    yield Text(round_line(state), "lead")
    if state.tried:
        yield Table(
            f"Settings tried, measured on {state.workers_kind}. Each is set against the one from "
            "which it was first reached; they were not interleaved, so confirm a small "
            "difference with two sweeps",
            ("setting", "rounds", "median s", "change", "bottleneck"),
            [
                (
                    settings_text(row.settings),
                    row.rounds,
                    number(row.seconds),
                    won_text(row),
                    f"failed: {row.error}" if row.error else row.bottleneck or MISSING,
                )
                for row in state.tried
            ],
        )
    if state.latest:
        yield from explanation_blocks(state.latest)
        if state.latest.bottleneck:
            yield bottleneck.in_one_run(state.latest)


def live_charts(state: LiveState) -> Iterator[Chart]:
    bars = [
        Bar(
            settings_text(row.settings),
            by_class(row.account),
            f"{row.seconds:.2f} s" + f", {won_text(row)}" * (row.won_seconds is not None),
            row.settings == state.settings,
        )
        for row in state.tried
        if row.seconds
    ]
    if bars:
        caption = f"Measured on {state.workers_kind}: each setting's median round, by class."
        yield Chart("What each change won", caption, bars_html(bars), classes_in(bars), wide=True)


def live_html(state: LiveState) -> str:
    hint = "This page only shows. Change settings in the terminal or notebook that started it."
    return parts_html([*with_charts(live_blocks(state), live_charts(state)), Text(hint)])
