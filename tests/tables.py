"""Reads tables that a test gives as text."""

from pathlib import Path

from gpuscale.capacity.tables.demand import read_demand
from gpuscale.capacity.tables.table import Reading
from gpuscale.capacity.tables.timings import read_timings


def parse_timings(text, name, decimal=None):
    Path(name).write_text(text, "utf-8")
    return read_timings(name, Reading(decimal))


def parse_demand(text, name, **reading):
    Path(name).write_text(text, "utf-8")
    return read_demand(name, Reading(**reading))
