import subprocess
from pathlib import Path

import pandas as pd
import pytest

import gpuscale
from gpuscale.core.snapshot import Recipe
from gpuscale.run.snapshots.generate import make
from tests.helpers import GPUSCALE, execute, free_port, need_program, wait_until

pytestmark = pytest.mark.slow


def test_each_layout_is_swept_cold_and_warm_and_the_winner_is_written():
    original = make(Recipe(rows=3000, files=2)).source
    layouts = {"small": {"files": 6}, "merged": {"files": 2, "compression": "zstd"}}
    protocol = {"device": "cpu", "workers": 1, "repeats": 1, "warmup": 0, "progress": False}
    study = gpuscale.layout(data=original, layouts=layouts, rewrite="best", out="study", **protocol)
    assert sorted((r.page_cache, r.name, r.files) for r in study.results) == [
        (cache, name, files)
        for cache in ("cold", "warm")
        for name, files in (("merged", 2), ("small", 6))
    ]
    assert len(list(Path("best").glob("*.parquet"))) == layouts[study.winner]["files"]
    pd.testing.assert_frame_equal(pd.read_parquet("best"), pd.read_parquet(original))
    run = gpuscale.load("study/small-warm")
    assert "Seconds behind the fastest" in run.including("study/layout.json").render("html")
    with pytest.raises(gpuscale.InputError, match="different data"):
        gpuscale.compare(run, "study/merged-warm")


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """A real S3 server on loopback, whose bucket is this folder."""
    rclone, port = need_program("rclone"), free_port()
    if (
        execute([rclone, "serve", "s3", "--help"]).returncode
        or "--auth-key" not in execute([rclone, "serve", "s3", "--help"]).stdout
    ):
        pytest.skip("needs rclone 1.65 or newer")
    (folder := tmp_path / "s3/bucket").mkdir(parents=True)
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "hunter2",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REQUEST_CHECKSUM_CALCULATION": "when_required",
    }.items():
        monkeypatch.setenv(name, value)
    flags = ["--addr", f"127.0.0.1:{port}", "--auth-key", "test,hunter2", "--dir-cache-time", "0s"]
    log = tmp_path / "s3.log"
    with subprocess.Popen(
        [rclone, "serve", "s3", folder.parent, *flags, "--log-file", log]
    ) as server:
        try:
            wait_until(lambda: log.exists() and "Starting" in log.read_text())
            yield folder
        finally:
            server.kill()


def test_snapshots_on_object_storage(bucket, tmp_path):
    local = make(Recipe(rows=3000, files=2)).source
    copied = execute(
        [*GPUSCALE, "snapshot", "rewrite", local, "--out", "s3://bucket/rows", "--files", 3]
    )
    assert copied.returncode == 0, copied.stderr
    flags = "--data s3://bucket/rows --device cpu --workers 2 --repeats 1 --warmup 0 --out run"
    swept = execute([*GPUSCALE, "sweep", *flags.split()])
    assert swept.returncode == 0, swept.stdout + swept.stderr
    (point,) = gpuscale.load("run").series[0].points
    assert (point.data.files, point.data.rows) == (3, 3000) and point.account["io"] > 0
    assert "hunter2" not in (tmp_path / "run/run.json").read_text()
    (bucket / "rows/part-1.parquet").unlink()
    verified = execute([*GPUSCALE, "snapshot", "verify", "s3://bucket/rows"])
    assert verified.returncode == 1 and "missing: part-1.parquet" in verified.stdout
