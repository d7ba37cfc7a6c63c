"""`calibrate` on a real cluster."""

import pytest

pytestmark = pytest.mark.slow


def test_calibrated_ceilings_appear_in_later_reports(cli, sweep, monkeypatch, tmp_path):
    monkeypatch.setenv("GPUSCALE_CACHE", str(tmp_path / "cache"))
    flags = ("--device", "cpu", "--transport", "tcp", "--size", "4MiB", "--format", "json")
    ceilings = cli("calibrate", *flags).json()
    assert [(link["source"], link["target"]) for link in ceilings["links"]] == [(0, 1), (1, 0)]
    assert (
        set(ceilings["matmul_flops_per_second"]) == {"float64", "float32"}
        and ceilings["copy_bytes_per_second"] == {}
    )
    (tmp_path / "r.yaml").write_text("kind: matrix\nrows: 64\ncolumns: 64\nfiles: 4")
    run = sweep(workload="matmul", dataset="r.yaml", workers=1)
    (point,) = run.series[0].points
    assert point.roofline.flops_per_second == pytest.approx(2 * 64**3 / point.seconds)
    assert {each.resource for each in point.achieved} == {"storage", "arithmetic"}
    assert "Roofline" in run.render("html")
