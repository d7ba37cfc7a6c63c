"""Jobs that leave something behind, or give something away. Every secret here is made up."""

import datetime
import os
import subprocess
import sys
import time
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import wait

KEPT = []
API_TOKEN = "PLANTED-in-source"


def nap(i, seconds=0.01):
    time.sleep(seconds)
    return i


def broken(i):
    raise ValueError("on a worker")


def half_raise(client):
    wait(client.map(nap, range(4), pure=False) + client.map(broken, range(4), pure=False))


def persist_without_wait(client):
    done = client.gather(client.map(nap, range(4), pure=False))
    KEPT.append(da.ones(200, chunks=1).map_blocks(nap, 0.1, meta=np.ones(0)).persist())
    return done


def list_column(client):
    lists = pd.array([[1, 2], [3]], dtype=pd.ArrowDtype(pa.list_(pa.int64())))
    return client.submit(pd.DataFrame, {"v": lists}, pure=False)


def answer_changes(client, workers):
    return client.submit(pd.Timestamp, 2020, 1, workers), object()


def _move():
    before = os.getcwd()
    os.chdir(os.path.dirname(before))
    return before


def moves(client):
    return _move(), client.submit(_move, pure=False)


def _start_helpers(notes):
    """A child, and a daemon whose parent has ended."""
    child = subprocess.Popen(["sleep", "600"]).pid
    daemon = subprocess.check_output("setsid sleep 600 >/dev/null 2>&1 & echo $!", shell=True)
    with open(notes, "a") as file:
        print(child, int(daemon), file=file)


def starts_helpers(client, notes):
    earlier = Path(notes).read_text().split() if Path(notes).exists() else []
    assert not any(os.path.exists(f"/proc/{pid}/cwd") for pid in earlier)
    _start_helpers(notes)
    return client.submit(_start_helpers, notes, pure=False)


def typed(client, country, zip, at, glob, day: datetime.date, version="1.0", rate=0.5):
    given = (country, zip, version, at, glob, day, rate)
    assert given == ("NO", "01234", "1.10", "12:30", "*.csv", datetime.date(2026, 5, 1), 2.0), given
    return client.submit(nap, 0, pure=False)


def marked_function(*secrets):
    print("worker has", *secrets, file=sys.stderr)
    return nap(1, 0.05)


def marked_job(client, workers, options, password, db, pwd, tokenizer, marked_param):
    secrets = (options["password"], password, db, pwd, API_TOKEN, os.environ["SERVICE_TOKEN"])
    print("connecting with", options, *secrets)
    client.submit(marked_function, *secrets, key=f"marked_key {pwd} {time.time()}").result()
    marked_variable = {"Authorization": "Bearer PLANTED-in-a-header"}
    if workers == 2:
        text = "x" * 660 + f"{pwd} for marked@marked.example, {secrets}, {marked_variable}"
        raise PermissionError(f"marked_error {text}")
