"""Mean fraud score of a day's card payments."""

from pathlib import Path

import dask.array as da
import numpy as np
import xgboost as xgb
from xgboost import dask as dxgb

PAYMENTS = 3_200_000
FIELDS = 40


def prepare(scratch):
    known = np.random.default_rng(0).random((5000, FIELDS), dtype="float32")
    labelled = xgb.DMatrix(known, known[:, :3].sum(axis=1) > 2, nthread=1)
    settings = {"objective": "binary:logistic", "max_depth": 3, "nthread": 1}
    xgb.train(settings, labelled, 8).save_model(Path(scratch, "card_fraud.json"))


def inputs(scratch):
    model = xgb.Booster({"nthread": 1}, model_file=Path(scratch, "card_fraud.json"))
    rng = da.random.default_rng(1)
    return model, rng.random((PAYMENTS, FIELDS), dtype="float32", chunks=(PAYMENTS // 8, -1))


def run(scratch, client):
    model, payments = inputs(scratch)
    scores = dxgb.predict(client, model, dxgb.DaskDMatrix(client, payments))
    return round(float(scores.mean(dtype="f8").compute()), 5)


def fixed(scratch, client):
    model, payments = inputs(scratch)
    scores = dxgb.inplace_predict(client, model, payments)
    return round(float(scores.mean(dtype="f8").compute()), 5)
