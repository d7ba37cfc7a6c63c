"""The read-only page inside Dask's dashboard."""

from collections.abc import Callable
from typing import Any

PAGE = "gpuscale"
STYLE = """
.bk-clearfix { display: block !important; max-width: 56em; padding: 0 1em; font-size: 15px; }
p { margin: .5em 0; }
table { border-collapse: collapse; } th, td { padding: .2em .6em; border-bottom: 1px solid #ddd; }
.caption { color: #555; } p.caption { margin: 1em 0 .2em; } .warning { color: #7a4b00; }
"""
WHEN_CUT_OFF = """
const banner = document.getElementById("cut-off") ?? document.createElement("p");
banner.id = "cut-off";
banner.textContent = "No connection: the live session is replacing its cluster, or is over. "
  + "This is its last state, and the page reloads when the session answers again.";
banner.style.cssText = "position:fixed;left:0;right:0;bottom:0;z-index:99;margin:0;padding:1em;"
  + "background:#fff6e0;color:#1d2126;font-weight:600;text-align:center";
document.body.append(banner);
window.retrying ??= setInterval(
  () => fetch(location.href).then((reply) => reply.ok && location.reload(), () => {}), 2000);
"""
"""The server is gone by then, so the browser has to say it."""


def build_page(current: Callable[[], str], doc: Any) -> None:
    from bokeh.models import CustomJS, Div

    div = Div(text=current(), disable_math=True, sizing_mode="stretch_width", stylesheets=[STYLE])
    doc.title = "Dask: gpuscale"
    doc.add_root(div)
    doc.js_on_event("connection_lost", CustomJS(code=WHEN_CUT_OFF))
    doc.add_periodic_callback(lambda: div.update(text=current()), 500)
