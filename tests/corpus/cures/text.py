"""Jobs on text files. `NAME_cured` is each one's cure."""

import json
import time
from pathlib import Path

import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd


def write_readings(folder):
    for n in range(4):
        readings = pd.DataFrame(np.random.default_rng(n).integers(0, 999, (100_000, 5)))
        readings.to_csv(folder / f"{n}.csv", index=False)


def python_parser():
    return dd.read_csv("scratch/*.csv", engine="python").sum()


def python_parser_cured():
    return dd.read_csv("scratch/*.csv").sum()


def write_notes(folder):
    (folder / "notes.txt").write_text("a short note\n" * 160)


def translate(note):
    time.sleep(0.01)
    return len(note)


def one_text_file():
    notes = db.read_text("scratch/notes.txt")
    return notes.map(translate).sum()


def one_text_file_cured():
    notes = db.read_text("scratch/notes.txt", blocksize=130)
    return notes.map(translate).sum()


def write_weights(folder):
    (folder / "weights.json").write_text(json.dumps({str(n): n / 7 for n in range(30_000)}))


def weights():
    return json.loads(Path("scratch/weights.json").read_text())


def weigh(word):
    return weights()[str(word)]


def words():
    return dd.from_pandas(pd.Series(range(160)), npartitions=8)


def loads_for_each_row():
    return words().apply(weigh, meta=(None, float)).sum()


def weigh_all(part):
    known = weights()
    return part.map(lambda word: known[str(word)])


def loads_for_each_row_cured():
    return words().repartition(npartitions=2).map_partitions(weigh_all, meta=(None, float)).sum()
