"""A scaling table, or one run, as CSV that is safe to open in a spreadsheet."""

import csv
import io
from typing import Any

from gpuscale.core.words import printable
from gpuscale.render.export.rows import explanation_row, report_rows
from gpuscale.report.results import (
    Explanation,
    Report,
    ScalingExplanation,
)


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula; a leading apostrophe stops that."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_csv(result: Report | ScalingExplanation | Explanation) -> str:
    rows = [explanation_row(result)] if isinstance(result, Explanation) else report_rows(result)
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerows([list(rows[0]), *([_inert(cell) for cell in row.values()] for row in rows)])
    return output.getvalue()
