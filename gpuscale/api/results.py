"""What every result can do: print, show in a notebook, and be saved."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from gpuscale.api.views import blocks_of, formatted, result_page, result_parts
from gpuscale.core.base import Record
from gpuscale.core.errors import InputError
from gpuscale.core.files.atomic import write_text
from gpuscale.core.files.outputs import require_no_input
from gpuscale.privacy.anonymize import Anonymizer
from gpuscale.render.blocks import Block, as_text
from gpuscale.render.export.perfetto import perfetto_trace
from gpuscale.render.notebook import cell_html, for_python
from gpuscale.render.pages import Part
from gpuscale.report.chart_data import Timeline
from gpuscale.run.workloads.catalogue import BUILTINS

Shown = Callable[[Any], Any]
"""Gives a record as it is to be shown: itself, or an anonymous copy."""
NAMES = ("workload", "device", "transport", "after")
SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown", ".html": "html", ".htm": "html"}
SUFFIXES |= dict.fromkeys((".txt", ".log", ""), "text") | {".prom": "prometheus"}
SUFFIXES |= dict.fromkeys((".patch", ".diff"), "patch") | {".xml": "junit"}


class Result:
    """The base of every result. The keys of its JSON form are its attributes.

    It prints as text, and shows itself in a notebook.
    """

    _inputs: tuple[object, ...]
    """What it was made from, and `save` must not replace."""
    _private: tuple[str | None, ...]
    """Names that an anonymous copy must not mention, besides those in its fields."""
    _formats: ClassVar[tuple[str, ...]] = ("text", "json", "markdown", "html")

    @property
    def _record(self) -> Any:
        """The frozen record that it shows."""
        raise NotImplementedError

    def _reading(self, *inputs: object) -> Self:
        self._inputs = inputs
        return self

    def to_dict(self) -> dict[str, Any]:
        """Its JSON form."""
        return self._record.model_dump(mode="json")

    def to_frame(self) -> pd.DataFrame:
        """One row for each point of a prediction, comparison or plan, or each layout; else one row."""
        content = self.to_dict()
        content = content.get("comparison", content)
        if "series" in content:
            names = [key for key in NAMES if key in content["series"][0]]
            return pd.json_normalize(content["series"], "points", names)
        return pd.json_normalize(
            content.get("points") or content.get("results") or content.get("sizes") or content
        )

    def render(self, format: str = "text", anonymize: bool = False, details: bool = False) -> str:
        """As text, json, markdown or html. A run is also brief, csv, prometheus or perfetto, a
        recording brief, csv or perfetto, and a live session prometheus.

        `anonymize` leaves out your names, paths, values and source. A run's text fits one screen for
        each job, unless `details` is set. Raises InputError for another format.
        """
        given = (str(each) for each in self._inputs if isinstance(each, str | Path))
        private = (
            *self._private,
            *(name for each in given for name in (each, Path(each).name) if not name.isalpha()),
        )
        shown: Shown = Anonymizer(private, BUILTINS).record if anonymize else lambda record: record
        if format not in self._formats:
            raise InputError(
                f"This result has no format {format!r}. Use: {', '.join(self._formats)}."
            )
        if format == "html":
            return self._page(shown)
        if format == "prometheus":
            return self._metrics(shown(self._record))
        if format == "perfetto":
            return perfetto_trace(self._timelines(shown))
        if format == "brief":
            return as_text(self._brief(shown))
        if format == "text" and not details:
            return as_text(self._screen(shown(self._record)))
        return formatted(shown(self._record), format)

    def save(
        self,
        path: str | Path,
        format: str | None = None,
        anonymize: bool = False,
        details: bool = False,
    ) -> None:
        """Write it to a file, by default in the format that the suffix names.

        Raises InputError if neither names one or the file is an input, and GpuscaleError if it
        cannot be written.
        """
        require_no_input(path, self._inputs)
        form = format or SUFFIXES.get(Path(path).suffix.lower())
        if form is None:
            raise InputError(f"{path} names no format. End it in .txt, .json, .md, .html or .csv.")
        write_text(Path(path), self.render(form, anonymize, details))

    def _screen(self, record: Any) -> list[Block]:
        return blocks_of(record)

    def _brief(self, shown: Shown) -> list[Block]:
        """For a result that has the format `brief`."""
        raise NotImplementedError

    def _timelines(self, shown: Shown) -> list[tuple[str, Timeline]]:
        """With their titles, for a result that has the format `perfetto`."""
        return []

    def _metrics(self, record: Any) -> str:
        """For a result that has the format `prometheus`."""
        raise NotImplementedError

    def _page(self, shown: Shown) -> str:
        return result_page(shown(self._record))

    def _cell(self) -> list[Part]:
        return result_parts(self._record)[1]

    def __repr__(self) -> str:
        return as_text(map(for_python, self._screen(self._record)))

    def __eq__(self, other: object) -> bool:
        """By identity, also where a result is a record, since not every field can be hashed."""
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __str__(self) -> str:
        return repr(self)

    def _repr_html_(self) -> str:
        return cell_html(self._cell())


class Finished(Result, Record):
    """A result that is its record, with the fields of the record class that it also extends."""

    _inputs: tuple[object, ...] = ()
    _private: tuple[str | None, ...] = ()

    @classmethod
    def _of(cls, record: Record, private: tuple[str | None, ...] = ()) -> Self:
        result = cls.model_construct(**dict(record))
        result._private = private
        return result

    @property
    def _record(self) -> Self:
        return self


class Plain(Result):
    """A record that only the command line shows."""

    def __init__(self, record: Record) -> None:
        self._shown, self._inputs, self._private = record, (), ()

    @property
    def _record(self) -> Record:
        return self._shown


class FromRecord:
    """An attribute of a result whose record is made late or replaced: it is read from `_record`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, result: Result | None, owner: type) -> Any:
        return self if result is None else getattr(result._record, self.name)


def from_record() -> Any:
    """As `dataclasses.field` does, it leaves the type to the attribute's annotation."""
    return FromRecord()
