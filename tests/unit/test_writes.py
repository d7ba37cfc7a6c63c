# ruff: noqa: E501
"""Which writes stop a sweep. Each case is a small job, run under the real watch."""

import os
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from gpuscale.core.spec import Spec
from gpuscale.run.driver.messages import Outcome, TrialRequest
from gpuscale.run.sweep.repeats import Repeats
from gpuscale.run.workloads.jobs import Job
from tests.helpers import write

PRELUDE = """
import glob, gzip, logging, os, pathlib, shutil, sqlite3, subprocess, sys, tempfile, time
from contextlib import suppress
from gpuscale.capture.probes.writes import WriteWatch
WriteWatch(sys.argv[1], []).start()
"""
ARROW = "import pyarrow as pa, pyarrow.parquet as pq; table = pa.table({'x': [1]})\n"
ALCHEMY = "import sqlalchemy as sa; db = sa.create_engine('sqlite://').connect()\n"
SERVER = ALCHEMY + "db.dialect.__class__ = type('OnAServer', (type(db.dialect),), {})\n"


def seen_in(job, trials=1):
    write("inbox/1.txt", "1")
    write("out/2026-05-01.csv", "x")
    write("old.csv", "x")
    Path("rows").mkdir()
    pd.DataFrame({"x": [1]}).to_parquet(f"rows/{'a' * 32}-0.parquet")
    with sqlite3.connect("old.db") as database:
        database.execute("create table t(x)")
    database.close()

    def trial(call):
        subprocess.run([sys.executable, "-c", PRELUDE + job, call.writes_log], check=True)
        return Outcome()

    repeats, call = Repeats(), TrialRequest(Job("job"), {}, False, "p2p", 60)
    for _ in range(trials):
        time.sleep(0.03)
        if writes := repeats.run(Spec(), call, trial).writes:
            return "; ".join(writes)
    return None


@pytest.mark.parametrize(
    ("job", "seen"),
    [
        ("open('old.csv', 'a').write('y')", "appended to old.csv"),
        ("open('new.csv', 'a').write('y')", "appended to new.csv"),
        ("gzip.open('new.gz', 'at').write('y')", "appended to new.gz"),
        ("logging.basicConfig(filename='job.log'); logging.error('y')", "appended to job.log"),
        ("os.write(os.open('old.csv', os.O_WRONLY | os.O_APPEND), b'y')", "appended to old.csv"),
        ("with suppress(OSError): os.remove('')\nopen('old.csv', 'a').write('y')", "appended to old.csv"),
        ("with suppress(OSError): os.remove('out')\nopen('out/log', 'a').write('y')", "appended to out/log"),
        ("shutil.rmtree('', ignore_errors=True); open('old.csv', 'a').write('y')", "appended to old.csv"),
        ("os.makedirs('out/t'); os.removedirs('out/t'); open('out/log', 'a').write('y')", "appended to out/log"),
        ("open('old.csv', 'r+').write('yy')", "changed part of old.csv"),
        ("x = open('old.csv').read(); open('old.csv', 'w').write(x + x)", "read and then overwrote old.csv"),
        ("x = open('old.csv').read(); open('t', 'w').write(x); os.replace('t', 'old.csv')", "read and then overwrote old.csv"),
        ("pathlib.Path('inbox/1.txt').unlink()", "deleted inbox/1.txt"),
        ("os.chdir('inbox'); os.remove('1.txt'); os._exit(0)", "deleted inbox/1.txt"),
        ("shutil.rmtree('inbox')", "deleted inbox and inbox/1.txt"),
        ("shutil.rmtree('inbox'); os.mkdir('inbox')", "deleted inbox/1.txt"),
        ("shutil.move('inbox/1.txt', 'out')", "moved inbox/1.txt"),
        ("os.rename('old.csv', 'old.bak'); open('old.csv', 'w')", "moved old.csv"),
        ("open('inbox/1.txt').read(); subprocess.run(['rm', 'inbox/1.txt'])", "deleted inbox/1.txt"),
        ("subprocess.run(['rm', 'old.csv'])", "deleted old.csv"),
        (ARROW + "pq.write_to_dataset(table, 'rows')", "added files to the dataset rows"),
        ("d = sqlite3.connect('old.db'); d.execute('insert into t values (1)'); d.commit()", "wrote to the database old.db"),
        ("sqlite3.connect('file:state?mode=rwc', uri=True).execute('create table t(x)')", "wrote to the database state"),
        ("import duckdb; duckdb.connect('new.duckdb').execute('create table t(x int)')", "wrote to the database new.duckdb"),
        (SERVER + "db.execute(sa.text('create table t(x)'))", "wrote to a database with CREATE"),
        ("import duckdb; duckdb.connect('.elsewhere').execute('create table t(x int)').close()", "wrote to the database .elsewhere"),
        ("import pandas as pd; p, = glob.glob('rows/*'); pd.read_parquet(p).head(0).to_parquet(p)", f"read and then overwrote rows/{'a' * 32}-0.parquet"),
        (ARROW + "t = pq.read_table('rows'); shutil.rmtree('rows'); pq.write_to_dataset(t, 'rows')", f"deleted rows/{'a' * 32}-0.parquet"),
        ("import polars as pl, pickle; pickle.loads(pickle.dumps(pl.read_csv))('old.csv').write_csv('old.csv')", "read and then overwrote old.csv"),
    ],
)  # fmt: skip
def test_what_cannot_be_repeated_is_seen_in_the_first_trial(job, seen):
    assert seen_in(job) == seen


@pytest.mark.parametrize(
    "job",
    [
        ARROW + "pq.write_to_dataset(table, 'new')",
        ARROW + "os.makedirs('new', exist_ok=True); pq.write_table(table, f'new/{time.time_ns()}.parquet')",
        "os.makedirs('new', exist_ok=True); open(f'new/batch-{os.urandom(4).hex()}-0.csv', 'w').write('x')",
        "os.makedirs(day := f'new/batch={time.time_ns()}'); open(f'{day}/part.0.parquet', 'w').write('x')",
    ],
)  # fmt: skip
def test_a_dataset_that_the_first_trial_made_is_seen_to_grow_in_the_second(job):
    assert seen_in(job, trials=2).startswith("added files to the dataset new")


@pytest.mark.parametrize(
    "job",
    [
        "open('old.csv', 'w').write('y'); open('old.csv', 'a').write('y'); open('old.csv').read()",
        "open('out/2026-05-02.csv', 'w').write('y')",
        "os.remove('old.csv'); open('old.csv', 'a').write('yy')",
        "open('t', 'w').write('y'); os.replace('t', 'old.csv')",
        "shutil.rmtree('out'); os.mkdir('out'); open('out/log', 'a').write('y')",
        "shutil.copy2('old.csv', 'copy.csv'); os.remove('copy.csv')",
        "open(tempfile.mkdtemp(dir='.') + '/log', 'a').write('y')",
        "with tempfile.TemporaryDirectory() as t: sqlite3.connect(t + '/d').execute('create table t(x)')",
        "tempfile.TemporaryFile(dir='.').write(b'y'); open(os.devnull, 'a').write('y')",
        "open('job.lock', 'a'); open('old.csv', 'r+').read()",
        "sqlite3.connect('old.db').execute('select * from t').fetchall()",
        ALCHEMY + "db.execute(sa.text('create table t(x)'))",
        SERVER + "db.execute(sa.text(\"select replace('a', 'a', 'b'), 'update x'\"))",
        ARROW + "pq.write_table(table, 'out.parquet'); pq.read_table('out.parquet')",
        ARROW + "pq.write_table(table, 't.parquet'); os.replace('t.parquet', 'final.parquet')",
        ARROW + "pq.write_to_dataset(table, 'rows', existing_data_behavior='delete_matching')",
    ],
)
def test_overwriting_and_temporary_files_are_repeated(job):
    assert seen_in(job, trials=2) is None
    assert os.path.exists("inbox/1.txt")
