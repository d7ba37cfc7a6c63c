"""Whether two results count as the same."""

import dataclasses
import datetime
import decimal
import time
import types

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import xarray

from gpuscale.answers import copies
from gpuscale.capture.recording.job_facts import answer_returned
from gpuscale.report.answers import compare_answers
from tests.answers import produced, same

FRAME = pd.DataFrame({"k": ["a", "b", "c"], "v": [1.0, 2.0, np.nan]})


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (FRAME, FRAME[::-1].reset_index(drop=True), True),
        (FRAME, FRAME.assign(v=[2.0, 1.0, np.nan]), False),
        (FRAME, FRAME.assign(k=["a", "b", "d"]), False),
        ({"x": 1.0}, {"x": 1 + 1e-12}, True),
        ({"x": 1.0}, {"x": 1.001}, False),
        (np.arange(4.0), np.arange(4.0)[::-1], False),
        ([10**400], [10**400], True),
        (float(np.float32(0.1)), float(np.nextafter(np.float32(0.1), 1)), True),
        ({"time": np.arange(3)}, {"time": np.arange(3) + 1}, False),
        (1234567.0, 1234568.0, False),
        (np.float32(1) / 3, 1 / 3, None),
    ],
)
def test_answers_are_compared_within_float_tolerance(one, other, expected):
    assert same(answer_returned(one), answer_returned(other)) is expected


@dataclasses.dataclass
class Fit:
    slope: float
    seconds: float = dataclasses.field(default_factory=time.perf_counter, compare=False)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: pd.Timestamp(2020, 1, n),
        lambda n: datetime.timedelta(n),
        lambda n: np.datetime64(n, "D"),
        lambda n: decimal.Decimal(n) / 3,
        lambda n: complex(1, n),
        lambda n: 10**17 + n,
        lambda n: np.bool_(n == 1),
        lambda n: [np.inf, np.nan][n - 1],
        lambda n: pd.Index(["a", str(n)]),
        lambda n: pd.MultiIndex.from_tuples([("a", n)]),
        lambda n: pd.Categorical([n]),
        lambda n: pd.Series([1.0], index=[f"label {n}"]),
        lambda n: pd.DataFrame({"v": pd.array([[1, n], [3]], pd.ArrowDtype(pa.list_(pa.int64())))}),
        lambda n: pd.DataFrame({"v": [np.arange(2000.0) + (np.arange(2000) == 900) * n, None]}),
        lambda n: pd.DataFrame({"v": [{"a": n}], "z": [1j]}),
        lambda n: pd.DataFrame({"price": [1.0, 2.0], "count": [[3.0, 4.0], [4.0, 3.0]][n - 1]}),
        lambda n: Fit(n),
        lambda n: types.SimpleNamespace(n=n),
        lambda n: pa.table({"v": [n]}),
        lambda n: pa.chunked_array([[n]]),
        lambda n: pa.scalar(n),
        lambda n: {frozenset({n, "a"})},
        lambda n: np.ma.masked_equal([1, 2], n),
        lambda n: np.array([(n, 0.5)], "i4,f8"),
        lambda n: scipy.sparse.eye(3, k=n),
        lambda n: xarray.Dataset({"t": (("x", "y", "z"), np.full((1, 1, 2), n))}),
    ],
)
def test_every_ordinary_type_is_compared(make):
    one, again, other = (answer_returned(make(n)) for n in (1, 1, 2))
    assert (same(one, again), same(one, other)) == (True, False)


def test_what_cannot_be_compared_is_said_and_raises_nothing():
    class Hostile:
        def __getattr__(self, name):
            raise RuntimeError

    (loop := []).append(loop)
    answer = answer_returned([Hostile(), pd.Series([object()]), loop, 1])
    found = compare_answers([answer], [answer])
    assert found.same is None and "holds 'Hostile', 'list' and 'object' values" in found.sentence


def table(rows=200_000, dtype="float64"):
    random = np.random.default_rng(0)
    columns = {"id": np.arange(rows), "shop": random.integers(0, 9, rows).astype(str)}
    return pd.DataFrame(columns | {name: random.random(rows).astype(dtype) for name in "xy"})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("columns", [["id", "x"], ["shop", "x", "y"], ["x", "y"], ["x"]])
def test_one_changed_row_is_seen_and_rounding_and_order_are_not(columns, dtype):
    frame = table(dtype=dtype)[columns]
    rounded = frame.assign(x=frame.x * (1 + 8 * np.finfo(dtype).eps)).sample(frac=1, random_state=0)
    changed = frame.copy()
    changed.loc[777, "x"] += 0.5
    first = answer_returned(frame)
    assert (same(first, answer_returned(rounded)), same(first, answer_returned(changed))) == (
        True,
        False,
    )


def test_one_changed_element_of_a_large_array_is_seen():
    array = np.random.default_rng(0).random((2000, 1000), dtype="float32")
    first = answer_returned(array)
    assert same(first, answer_returned(np.nextafter(array, 2)))
    array[5, 5] += 0.5
    assert same(first, answer_returned(array)) is False


def test_no_value_is_stored_and_another_key_confirms_no_guess(tmp_path, monkeypatch):
    def answer(rows):
        return produced(tmp_path, returned=table(rows), printed="password summer2024 48213.5\n")

    ours = answer(3)
    assert not any(text in ours.model_dump_json() for text in ("summer", "48213", "shop"))
    monkeypatch.setenv("GPUSCALE_CACHE", str(tmp_path / "elsewhere"))
    theirs, shorter = answer(3), answer(2)
    marks = [
        {
            mark
            for o in each.outputs
            for n, p in o.parts.items()
            for mark in (n, p.exact, *p.numbers)
        }
        for each in (ours, theirs)
    ]
    assert marks[0] and marks[0].isdisjoint(marks[1])
    assert "different keys" in compare_answers([ours], [theirs]).sentence
    assert "has 2 rows, not 3" in compare_answers([ours], [shorter]).sentence


WRITERS = {
    "parquet": lambda frame, path: frame.to_parquet(path),
    "csv": lambda frame, path: frame.reset_index(drop=True).to_csv(path),
    "csv.gz": lambda frame, path: frame.to_csv(path, sep=";", index=False),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False, header=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "feather": lambda frame, path: frame.reset_index(drop=True).to_feather(path),
    "npy": lambda frame, path: np.save(path, frame[["x", "y"]].to_numpy()),
    "txt": lambda frame, path: path.write_text(
        "".join(f"{i} is {x}\n" for i, x in zip(frame.id, frame.x, strict=True))
    ),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_files_are_compared_by_content_however_they_are_cut_and_named(suffix, tmp_path):
    def answer(name, frame, pieces):
        (folder := tmp_path / name).mkdir()
        for n, rows in enumerate(np.array_split(np.arange(len(frame)), pieces)):
            WRITERS[suffix](frame.iloc[rows], folder / f"part.{n}.{suffix}")
        return produced(tmp_path, files=folder.iterdir())

    frame = table(500)
    first = answer("first", frame, 1)
    assert same(first, answer("cut", frame, 12))
    assert (
        same(first, answer("changed", frame.assign(x=frame.x.mask(frame.id == 7, 0.5)), 3)) is False
    )
    assert same(first, answer("lost", frame[:-1], 3)) is False


def test_keys_in_folder_names_and_a_time_of_loading_change_nothing(tmp_path):
    frame = table(50).assign(shop=lambda each: "no. " + each.shop)
    frame.assign(loaded=pd.Timestamp.now()).to_parquet(tmp_path / "one.parquet")
    frame.assign(loaded=pd.Timestamp.now()).to_parquet(tmp_path / "many", partition_cols=["shop"])
    one = produced(tmp_path, files=[tmp_path / "one.parquet"])
    assert same(one, produced(tmp_path, files=tmp_path.glob("many/*/*.parquet")))


SCORES = "".join(f"{'x' * n} 0.25\n" for n in range(1, 99))
YEAR = datetime.date.today().year


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (
            f"{YEAR}-01-02 03:04:05,678 INFO total 66",
            f"{YEAR}-01-03 13:14:15,001 INFO total 66",
            True,
        ),
        (f"Sat Jan  2 11:58:59 {YEAR}: 66 rows", f"Sun Jan  3 01:00:00 {YEAR}: 66 rows", True),
        (
            "[11:58:59] 66 rows in 1.5 s (44 rows/s)",
            "[12:00:01] 66 rows in 2min 3s (1 rows/s)",
            True,
        ),
        (
            "<Client: 'tcp://127.0.0.1:1' processes=1> 7",
            "<Client: 'tcp://127.0.0.1:2' processes=4> 7",
            True,
        ),
        ("a 1\nb 2\nwrote a part", "wrote a part\nb 2\nwrote a part\na 1", True),
        ("mean 1234.5678901", "mean 1234.5678902", True),
        ("\r10%\r100%\n66", "\r55%\r100%\n66", True),
        ("[1/2] got 7\n[2/2] got 9", "[1/2] got 9\n[2/2] got 7", True),
        ("66\nElapsed: 0.52", "66\nElapsed: 0.31", True),
        ("66 dask.array<chunksize=(10, 8)>", "66 dask.array<chunksize=(20, 8)>", True),
        ("total 66", "total 71", False),
        ("total 868", "total 95835.5", False),
        (SCORES, SCORES.replace("0.25", "0.75", 1), None),
        ("total 10,000,000", "total 10,000,001", False),
        ("mean 1234.56", "mean 1234.66", False),
        ("1 2\n3 4", "1 4\n3 2", False),
        ("best: alice", "best: bob", False),
        ("last 2019-03-01 10:00:00", "last 2019-03-01 11:00:00", False),
        ("66 on 2 workers", "66 on 4 workers", None),
        ("66 0.52", "66 0.31", None),
        ("done", "done", None),
    ],
)
def test_what_is_printed(one, other, expected, tmp_path):
    assert same(*(produced(tmp_path, printed=text) for text in (one, other))) is expected


def test_what_varies_in_the_reference_is_left_out_and_what_varies_elsewhere_is_a_race(tmp_path):
    def trials(*totals):
        values = [{"total": total, "token": next(tokens)} for total in totals]
        return [produced(tmp_path, fetched=[v], printed=f"run {v['token']}\n") for v in values]

    tokens = iter("abcdefghijklmnopqrstuvwxyz")
    found = compare_answers(trials(66, 66), trials(66, 66))
    assert found.same and "apart from what varies by itself" in found.sentence
    assert compare_answers(trials(66, 66), trials(66, 71)).same is False
    random = compare_answers(trials(1, 2), trials(3, 4))
    assert random.same is None and "varies from one repeat to the next" in random.sentence


def test_a_random_job_that_loses_rows_is_seen():
    def trials(rows):
        return [
            answer_returned(pd.Series(np.random.default_rng(n).random(rows))) for n in (rows, 0)
        ]

    assert "has 9 rows, not 10" in compare_answers(trials(10), trials(9)).sentence


def test_a_fix_may_fetch_other_values_on_its_way_to_the_same_output(tmp_path):
    def judged(one, other, printed):
        answers = ([produced(tmp_path, fetched=each, printed=printed)] for each in (one, other))
        return compare_answers(*answers, same_code=False).same

    frame = table(20)
    assert judged([1, 2, 3], [6], "total 6") is True
    assert judged([1, 2, 3], [6], "done") is None
    assert judged([frame], [frame[:5]], "total 6") is True
    assert judged([frame], [frame[:5]], "done") is False
    assert judged([frame], [frame.assign(x=0.0)], "20 rows") is False
    assert judged([frame], [frame[10:], frame[:10]], "done") is True


def test_what_is_over_the_limit_is_not_called_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "MOST_BYTES", 2**21)
    answer = produced(tmp_path, fetched=[np.ones(2**19)], printed="total 6")
    found = compare_answers([answer], [answer])
    assert found.same is None and "over the limit of 2 MiB" in found.sentence


def test_the_name_of_the_output_and_the_process_number_do_not_count_when_printed(tmp_path):
    def answer(name, pid):
        (tmp_path / name).mkdir()
        table(5).to_parquet(file := tmp_path / name / "rows.parquet")
        return produced(tmp_path, printed=f"{pid} Wrote 5 to {name}.", files=[file], pid=pid)

    assert same(answer("results_a", 4001), answer("results_b", 4002))
