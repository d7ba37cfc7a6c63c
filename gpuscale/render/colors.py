"""Colours, and the legend and bar that need no script. Each class has its colour in model/causes.py."""

from gpuscale.core.causes import CLASSES, LABELS, Kind

COLORS: dict[str, str] = {kind.value: kind.color for kind in Kind}
LINES = ("currentColor", "#8a63d2", "#1a9fb0")
"""For series and policies, apart from the classes' colours. Each shows on light and on dark."""
MANY_LINES = (*LINES, "#d9822b", "#3f9b4f", "#d6558c", "#4a7fe0", "#a39a1e")
"""One for each GPU of a machine."""
MUTED = "#8b929b"
RULE = "rgba(128,134,142,0.18)"
MARKERS = ("circle", "square", "triangle")


def legend_html(classes: tuple[str, ...] = CLASSES) -> str:
    swatch = "display:inline-block;width:.8em;height:.8em;margin-right:.3em;background-color:"
    items = "".join(
        f'<span style="margin-right:1em;white-space:nowrap"><span style="{swatch}{COLORS[name]}">'
        f"</span>{LABELS[name]}</span> "
        for name in classes
    )
    return f'<p class="legend">{items}</p>'


def account_bar_html(account: dict[str, float | None]) -> str:
    """One run's account as a stacked bar that needs no script."""
    total = sum(filter(None, account.values()))
    parts = "".join(
        f'<div title="{LABELS[name]}" style="flex:{seconds / total:.4f} 0 0;background:{COLORS[name]}"></div>'
        for name, seconds in account.items()
        if seconds
    )
    known = tuple(name for name, seconds in account.items() if seconds is not None)
    return (
        f'<div style="display:flex;height:28px;margin-top:.8em">{parts}</div>{legend_html(known)}'
    )
