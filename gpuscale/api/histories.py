"""The runs of one job over time."""

import os
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from gpuscale.api.results import Finished, Shown
from gpuscale.config.settings import validated
from gpuscale.core.errors import InputError
from gpuscale.core.spec import Price
from gpuscale.render.pages import Part, page, with_charts
from gpuscale.studies.history import results, study
from gpuscale.studies.history.view import history_blocks, history_charts


class History(Finished, results.History):
    """The runs of one job, and where its time changed. Its page links to them."""

    _linking_from: str = "."

    def render(self, format: str = "text", anonymize: bool = False, details: bool = False) -> str:
        """As text, json, markdown or html. It has no anonymous copy."""
        if anonymize:
            raise InputError("A history names your runs and lines, so it has no anonymous copy.")
        return super().render(format)

    def save(
        self,
        path: str | Path,
        format: str | None = None,
        anonymize: bool = False,
        details: bool = False,
    ) -> None:
        """As for any result. A page's links lead from where it is saved."""
        copy = self.model_copy()
        copy._linking_from = os.path.dirname(os.path.abspath(path))
        Finished.save(copy, path, format, anonymize)

    def to_frame(self) -> pd.DataFrame:
        """One row for each run."""
        return pd.DataFrame(
            each.model_dump(exclude={"counts"}) | (dict(each.counts) if each.counts else {})
            for each in self.runs
        )

    def _address(self, name: str) -> str:
        """That of the run's page or, if it has none, of its folder."""
        folder = Path(self.folder, name)
        target = folder / "report.html" if (folder / "report.html").exists() else folder
        return f"./{quote(os.fsencode(os.path.relpath(target, self._linking_from)))}"

    def _cell(self) -> list[Part]:
        return with_charts(history_blocks(self, self._address), history_charts(self, self._address))

    def _page(self, shown: Shown) -> str:
        return page(f"gpuscale: the history of {self.workload}", self._cell())


def history(
    folder: str | Path, *, workload: str | None = None, price: float | str | None = None
) -> History:
    """Read the runs in a folder, and find when the job's time changed, on which line, and what else did.

    - `workload`: which job, if the folder has runs of several. By default that of the latest run.
    - `price`: that of one worker for an hour, in dollars.

    Raises InputError if the folder has no run that can be read.

        gpuscale.history("nights").changes
    """
    dollars = validated(Price, {"price": price}, "history").price
    return History._of(study.history(Path(folder).expanduser(), workload, dollars))
