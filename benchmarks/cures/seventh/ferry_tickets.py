"""Takings of a ferry company in each fare zone."""

import dask.dataframe as dd
import numpy as np
import pandas as pd

WEEKS = 12
ROUTES = 600


def sales(week):
    rng = np.random.default_rng(week)
    size = 400_000
    return pd.DataFrame(
        {
            "route": rng.integers(0, ROUTES, size),
            "seats": rng.integers(1, 6, size),
            "cents": rng.integers(200, 4000, size),
        }
    )


def timetable(half):
    route = np.arange(half, ROUTES, 2)
    return pd.DataFrame({"route": route, "zone": route % 7})


def tables():
    return dd.from_map(sales, range(WEEKS)), dd.from_map(timetable, range(2))


def takings(tickets):
    totals = tickets.groupby("zone")[["seats", "cents"]].sum().compute()
    return totals.sort_index().values.tolist()


def run():
    tickets, routes = tables()
    return takings(tickets.merge(routes, on="route"))


def fixed():
    tickets, routes = tables()
    return takings(tickets.merge(routes, on="route", broadcast=True))
