"""What every result can do: print, show in a notebook, and be saved."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from gpuscale.model.errors import InputError
from gpuscale.model.report import Report
from gpuscale.render.anonymize import Anonymizer
from gpuscale.render.blocks import as_html
from gpuscale.render.formats import blocks_of, formatted
from gpuscale.store.atomic import write_text

SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown", ".html": "html"}


class Result:
    """The keys of its JSON form are its attributes."""

    def __init__(self, record: BaseModel, private: tuple[str | None, ...] = ()) -> None:
        self._stored, self._private = record, private

    @property
    def _record(self) -> Any:
        return self._stored

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._record, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *type(self._record).model_fields]

    def to_dict(self) -> dict[str, Any]:
        return self._record.model_dump(mode="json")

    def render(self, format: str = "text", anonymize: bool = False) -> str:
        """As text, json, markdown or html; a run also as csv."""
        shown: Any = Anonymizer(self._private).record if anonymize else lambda record: record
        if format == "html":
            return self._page(shown)
        record = shown(self._record)
        if format not in ("text", "json", "markdown") and not (
            format == "csv" and isinstance(record, Report)
        ):
            raise InputError(f"This result has no format {format!r}. Use text, json or markdown.")
        return formatted(record, format)

    def save(self, path: str | Path, format: str | None = None, anonymize: bool = False) -> None:
        """Write it to a file, by default in the format that the suffix names."""
        form = format or SUFFIXES.get(Path(path).suffix.lower(), "text")
        write_text(Path(path), self.render(form, anonymize))

    def _page(self, shown: Callable[[Any], Any]) -> str:
        from gpuscale.render.pages import result_page

        return result_page(shown(self._record))

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return as_html(blocks_of(self._record))
