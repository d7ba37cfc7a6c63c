"""Split hospital visits into training and test sets by patient, and compare their costs."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd

WARDS = ["cardiology", "oncology", "maternity", "surgery"]


def prepare(scratch):
    folder = Path(scratch, "patient_holdout")
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(11)
    for site in range(8):
        table = pd.DataFrame(
            {
                "patient": rng.integers(0, 3000, 18_000),
                "ward": rng.choice(WARDS, 18_000),
                "cost": rng.integers(50, 5000, 18_000),
            }
        )
        table.to_json(folder / f"site_{site}.jsonl", orient="records", lines=True)


def visits(scratch):
    meta = pd.DataFrame({"patient": [0], "ward": ["ward"], "cost": [0]}).iloc[:0]
    table = dd.read_json(f"{scratch}/patient_holdout/*.jsonl", lines=True, meta=meta)
    return table[table.cost > 80]


def compare(table):
    patients = np.sort(table.patient.drop_duplicates(split_out=1).compute())
    held = table.patient.isin(np.random.default_rng(0).choice(patients, 600, replace=False))
    costs = [part.cost.mean().compute() for part in (table[~held], table[held])]
    return [round(float(cost), 6) for cost in costs]


def run(scratch):
    return compare(visits(scratch))


def fixed(scratch):
    return compare(visits(scratch).persist())
