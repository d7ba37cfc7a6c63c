import datetime
import decimal
import os
import shutil
import subprocess

import dask
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuscale
from gpuscale import GpuscaleError, InputError
from gpuscale.core.files.places import shipped_dir
from gpuscale.core.snapshot import Layout, Recipe
from gpuscale.run.snapshots import checks
from gpuscale.run.snapshots import rewrite as rewriting
from gpuscale.run.snapshots.files import paths_of
from gpuscale.run.snapshots.generate import load_recipe, make
from gpuscale.run.snapshots.pins import pin, pinned
from gpuscale.run.workloads.frames import scan
from gpuscale.run.workloads.source import Source
from tests.helpers import FIXTURES, GPUSCALE

RECIPE = Recipe(rows=1001, files=3, row_groups=2, compression="zstd", keys=10, skew=0.8)


def test_a_recipe_gives_the_same_bytes_each_time_and_is_reused(tmp_path):
    one, other = make(RECIPE, out=tmp_path / "a"), make(RECIPE, out=tmp_path / "b")
    assert one.digest == other.digest != make(RECIPE.model_copy(update={"seed": 1})).digest
    footer, rows = pq.read_metadata(paths_of(one)[0]), pd.read_parquet(one.root)
    assert (footer.num_row_groups, footer.row_group(0).column(0).compression) == (2, "ZSTD")
    assert rows["id"].tolist() == list(range(1001))
    assert (rows["key"] == 0).mean() == pytest.approx(0.1**0.2, abs=0.05)
    written = os.stat(paths_of(one)[0]).st_mtime_ns
    assert os.stat(paths_of(make(RECIPE, out=tmp_path / "a"))[0]).st_mtime_ns == written


def test_every_shipped_recipe_is_valid():
    shapes = {load_recipe(path).shape for path in shipped_dir("datasets").iterdir()}
    assert shapes == {"table", "square", "tall"}


def test_two_processes_make_one_sound_snapshot(cli):
    command = [*GPUSCALE, "snapshot", "make", "table-tiny", "--out", "data"]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    assert len({process.communicate()[0] for process in both}) == 1
    assert [process.returncode for process in both] == [0, 0]
    assert cli("snapshot", "verify", "data").status == 0


def test_changed_missing_and_extra_files_are_noticed(cli, tmp_path):
    shutil.copytree(
        make(RECIPE).root, data := tmp_path / "data", ignore=shutil.ignore_patterns("_*")
    )
    first, second, third = before = sorted(data.iterdir())
    assert cli("snapshot", "pin", data).status == 0 and sorted(data.iterdir()) == before
    stat, content = first.stat(), bytearray(first.read_bytes())
    content[100] ^= 1
    first.write_bytes(content)
    os.utime(first, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    second.rename(data / "new.parquet")
    verified = cli("snapshot", "verify", data, "--format", "json")
    expected = [f"changed: {first.name}", f"missing: {second.name}", "extra: new.parquet"]
    assert (verified.status, verified.json()["problems"]) == (1, expected)
    with pytest.raises(gpuscale.GpuscaleError, match="snapshot pin") as refusal:
        pinned(str(data))
    assert third.name not in str(refusal.value)


def test_a_manifest_of_format_1_opens(cli, tmp_path):
    shutil.copytree(FIXTURES / "snapshot-format-1", "moved")
    result = cli("snapshot", "verify", "moved", "--format", "json")
    assert (result.status, result.json()["rows"], result.json()["problems"]) == (0, 20, [])
    manifest = tmp_path / "moved/_manifest.json"
    manifest.write_text(manifest.read_text().replace('"format": 1', '"format": 2'))
    assert "Upgrade" in cli("snapshot", "verify", "moved").err


def test_a_cut_off_file_is_named(tmp_path):
    (tmp_path / "bad.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(InputError, match=r"bad\.parquet is not readable"):
        pin(str(tmp_path))


AWKWARD = pa.table(
    {
        "n": [1, 2, None],
        "x": [0.5, float("inf"), float("nan")],
        "price": [decimal.Decimal("1.50"), None, decimal.Decimal("2.25")],
        "tags": [["a"], [], None],
        "who": [{"name": "é"}, None, {"name": "b"}],
        "when": [datetime.datetime(2020, 1, 2), datetime.datetime(9999, 1, 1), None],
        "side": ["l", "r", "l"],
    }
)


def like_spark(folder):
    for name, rows in (("part-0", AWKWARD.slice(0, 0)), ("part-1", AWKWARD)):
        pq.write_table(rows, folder / f"{name}.snappy.parquet", flavor="spark", store_schema=False)
        (folder / f".{name}.snappy.parquet.crc").write_bytes(b"crc")
    (folder / "_SUCCESS").touch()
    (folder / "part-2.parquet").touch()
    (folder / "README.txt").write_text("About this data")
    return folder


def by_duckdb(folder):
    import duckdb

    duckdb.connect().register("t", AWKWARD).sql(
        f"copy t to '{folder}' (format parquet, partition_by side)"
    )
    return folder


def by_polars(folder):
    import polars

    polars.from_arrow(AWKWARD).write_parquet(folder / "no suffix", compression="lz4")
    return folder / "no suffix"


def with_a_null_hive_key(folder):
    for row, key in enumerate(("__HIVE_DEFAULT_PARTITION__", "7", "r%C3%A9gion 1")):
        (part := folder / f"area={key}").mkdir()
        pq.write_table(AWKWARD.slice(row, 1), part / "part-0.parquet")
    return folder


def by_polars_in_hive_folders(folder):
    import polars

    polars.from_arrow(AWKWARD).write_parquet(folder, partition_by="n")  # Keeps n in the files too.
    return folder


def with_a_column_added_later(folder):
    pq.write_table(AWKWARD.slice(0, 1).drop_columns("who"), folder / "2025.parquet")
    pq.write_table(AWKWARD.slice(1), folder / "2026.parquet")
    return folder


def by_pandas(folder):
    for row, codec in enumerate(("gzip", "brotli", None)):
        frame = AWKWARD.select(["n", "x", "side"]).to_pandas().set_index("side")[row : row + 1]
        frame.to_parquet(folder / f"{row}.parq", compression=codec)
    return folder / "*.parq"


def by_links(folder):
    (folder.parent / "real").mkdir()
    (folder / "linked").symlink_to(like_spark(folder.parent / "real"))
    return folder


@pytest.mark.parametrize("name", ["données brutes", "data [v2]"])
@pytest.mark.parametrize(
    "write",
    [
        like_spark,
        by_duckdb,
        by_polars,
        by_polars_in_hive_folders,
        with_a_null_hive_key,
        with_a_column_added_later,
        by_pandas,
        by_links,
    ],
)
def test_ordinary_parquet_is_scanned_and_rewritten(tmp_path, write, name):
    (folder := tmp_path / name).mkdir()
    manifest = pinned(str(write(folder)))
    source = Source(tuple(paths_of(manifest)), "cpu")
    with dask.config.set(scheduler="sync"):
        assert scan(source) == scan(source, files_per_partition=2) == {"rows": 3, "sum": 3.5}
    copy = rewriting.rewrite(manifest, Layout(files=2, partition_by="side"), str(tmp_path / "new"))
    assert {file.path.split("/")[0] for file in copy.files} == {"side=l", "side=r"}
    if write is like_spark:
        assert pq.read_table(paths_of(copy)[-1])["when"][0].as_py().year == 9999


def test_a_rewrite_that_alters_rows_is_refused_and_removed(tmp_path, monkeypatch):
    write = rewriting.ds.write_dataset

    def lossy(reader, *arguments, **options):
        rows = reader.read_all()
        write(rows.set_column(3, "x", rows["x"][::-1]), *arguments, **options)

    monkeypatch.setattr(rewriting.ds, "write_dataset", lossy)
    with pytest.raises(GpuscaleError, match="rows differ"):
        rewriting.rewrite(make(RECIPE), Layout(), str(tmp_path / "new"))
    assert not list(tmp_path.iterdir())


def test_unchanged_data_is_not_read_again(tmp_path, monkeypatch):
    shutil.copytree(
        make(RECIPE).root, data := tmp_path / "data", ignore=shutil.ignore_patterns("_*")
    )
    first, second, _ = sorted(data.iterdir())
    pinned(str(data))
    hashed, digest = [], checks.digest_of
    monkeypatch.setattr(checks, "digest_of", lambda *file: hashed.append(file[1]) or digest(*file))
    assert pinned(str(data)) and hashed == []
    os.utime(first, (1, 1))
    assert pinned(str(data)) and pinned(str(data)) and hashed == [first.name]
    assert pinned(str(data), full=True) and len(hashed) == 4
    stat, content = second.stat(), bytearray(second.read_bytes())
    content[100] ^= 1
    second.write_bytes(content)
    os.utime(second, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    for _ in range(2):
        with pytest.raises(GpuscaleError, match=f"changed: {second.name}"):
            pinned(str(data))


@pytest.mark.parametrize(
    ("files", "folders"),
    [
        ({"orders.parquet": "id x", "customers.parquet": "id name"}, ["orders", "customers"]),
        ({"orders.parquet": "id x", "ids.parquet": "id"}, ["orders", "ids"]),
        ({"train/0.parquet": "id x", "test/0.parquet": "id x"}, ["train", "test"]),
        ({"train-00.parquet": "id", "test-00.parquet": "id"}, ["train", "test"]),
        ({"a/day=1/0.parquet": "id", "b.parquet": "x"}, ["a", "b"]),
        ({"0.parquet": "id", "1.parquet": "x"}, ["table", "table_"]),
    ],
)
def test_a_rewrite_keeps_tables_apart(cli, tmp_path, files, folders):
    for name, columns in files.items():
        (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({column: [name] for column in columns.split()}), path)
    result = cli("snapshot", "rewrite", "data", "--out", "new")
    assert result.status == 0 and "2 tables" in result.err
    for (name, columns), folder in zip(files.items(), folders, strict=True):
        (row,) = pq.read_table(f"new/{folder}").to_pylist()
        assert row == dict.fromkeys(columns.split(), name) | ({"day": 1} if "day" in name else {})


def test_a_file_beside_the_parquet_is_pinned_too(cli, tmp_path):
    (data := tmp_path / "data").mkdir()
    pinned(str(like_spark(data)))
    assert "README.txt" in cli("snapshot", "rewrite", data, "--out", "new").err
    (data / "README.txt").write_text("Other words")
    assert "changed: README.txt" in cli("snapshot", "verify", data).out


def test_a_rewrite_loses_no_zero_and_no_index(cli, tmp_path):
    for code in ("01234", "1234"):
        (folder := tmp_path / "data" / f"zip={code}").mkdir(parents=True)
        pq.write_table(pa.table({"x": [1]}), folder / "0.parquet")
    assert cli("snapshot", "rewrite", "data", "--out", "new").status == 0
    assert pq.read_table("new")["zip"].to_pylist() == ["01234", "1234"]
    pd.DataFrame({"x": [1, 2]}, pd.RangeIndex(100, 102, name="id")).to_parquet("ids.parquet")
    assert "index=True" in cli("snapshot", "rewrite", "ids.parquet", "--out", "other").err
