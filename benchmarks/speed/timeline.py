"""A page's timeline in Chromium, with many tasks and with few."""

import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed.commands import made_up_trace
from benchmarks.speed.pairs import Cost, rotate, row, timed
from gpuscale.api.recording import Recording

STEPS = 20
ZOOM = """async (steps) => {
  const [closer, further] = document.querySelectorAll(".controls button");
  for (let step = 0; step < steps; step++) {
    (step % 2 ? further : closer).click();
    await new Promise(requestAnimationFrame);
  }
}"""


def _open(page: Any, file: Path) -> Cost:
    with timed() as cost:
        page.goto(file.as_uri())
        page.get_by_role("status").wait_for()
    return cost


def _zoom(page: Any, file: Path) -> Cost:
    _open(page, file)
    with timed() as cost:
        page.evaluate(ZOOM, STEPS)
    return cost


def timeline_rows(pairs: int) -> Iterator[tuple[str, ...]]:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        files = {tasks: Path(folder, f"{tasks}.html") for tasks in (100_000, 1_000)}
        for tasks, file in files.items():
            Recording(made_up_trace(tasks, 8)).save(file)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        size = f"100,000 tasks ({files[100_000].stat().st_size / 1e6:.1f} MB)"
        for what, act in ((f"opening a page of {size}", _open), (f"{STEPS} zooms there", _zoom)):
            costs = rotate({str(n): partial(act, page, file) for n, file in files.items()}, pairs)
            yield row(f"{what}, against 1,000 tasks", *costs.values(), None)
