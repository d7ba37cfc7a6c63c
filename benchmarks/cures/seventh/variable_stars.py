"""Amplitude of each star's light curve, from the fields of a sky survey."""

import dask.dataframe as dd
import numpy as np
import pandas as pd

FIELDS = 12
STARS = 20
VISITS = 20_000


def observations(field):
    rng = np.random.default_rng(field)
    star = np.repeat(np.arange(STARS) + field * STARS, VISITS)
    flux = rng.normal(100, 1 + star % 5)
    return pd.DataFrame({"star": star, "flux": flux, "sky": rng.random(len(star))})


def amplitude(curve):
    return np.ptp(curve.flux.to_numpy() - curve.sky.to_numpy())


def amplitudes(curves, **options):
    return curves.groupby("star")[["flux", "sky"]].apply(amplitude, **options)


def run():
    curves = dd.from_map(observations, range(FIELDS))
    result = amplitudes(curves, meta=(None, "f8"))
    return result.compute().sort_index().round(6).tolist()


def fixed():
    curves = dd.from_map(observations, range(FIELDS))
    result = curves.map_partitions(amplitudes, meta=(None, "f8"))
    return result.compute().sort_index().round(6).tolist()
