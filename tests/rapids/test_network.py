"""A local cluster cannot be reached from another host, which the test makes as a network namespace."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.helpers import GPUSCALE, ROOT, execute, fake_driver_environment, need_namespaces, write

pytestmark = [pytest.mark.rapids, pytest.mark.slow]
HOSTS = ROOT / "tests" / "two_hosts.py"
JOB = f"--workload {HOSTS}:knock --param report=reached"


def reached(flags, env=None):
    """By protocol, the ports to which the other host could connect during a trial."""
    need_namespaces()
    sweep = [*GPUSCALE, "sweep", *f"--workers 2 --repeats 1 --warmup 0 {flags}".split()]
    done = execute(["unshare", "-n", "-m", sys.executable, HOSTS, *sweep], env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    found = {path.name[-3:]: json.loads(path.read_text()) for path in Path().glob("reached-*")}
    return found, done.stderr


def test_cpu_workers_are_closed_on_every_transport():
    found, _ = reached(
        f"{JOB} --device cpu --transport tcp,ucx", os.environ | {"UCX_NET_DEVICES": "all"}
    )
    assert found == {"tcp": [], "ucx": []}


def test_gpu_workers_are_too():
    env = fake_driver_environment(FAKE_MACHINE="nvlink-small")
    found, _ = reached(f"{JOB} --device gpu --transport nvlink", env)
    assert found == {"ucx": []}


def test_a_scripts_cluster_and_a_cluster_class_are_too():
    script = f"""
        import runpy
        from distributed import Client
        runpy.run_path({str(HOSTS)!r})["knock"](Client(), "reached")
        """
    assert reached(f"--script {write('job.py', script)} --device cpu --transport ucx")[0] == {
        "ucx": []
    }
    Path("reached-ucx").unlink()
    write(
        "c.yaml",
        "cluster: {class: distributed.LocalCluster, options: {protocol: ucx, n_workers: 2}}",
    )
    assert reached(f"c.yaml {JOB}")[0] == {"ucx": []}


def test_they_are_open_only_if_that_is_asked_for():
    found, said = reached(f"{JOB} --device cpu --transport ucx --expose-ucx")
    assert len(found["ucx"]) >= 3 and "every network interface" in said


@pytest.mark.parametrize("how", ["infiniband", "old kernel"])
def test_ucx_that_cannot_be_confined_is_skipped(cli, monkeypatch, how):
    flags = [
        "--device",
        "cpu",
        "--transport",
        "tcp,ucx",
        "--workers",
        1,
        "--dry-run",
        "--format",
        "json",
    ]
    if how == "infiniband":
        flags += ["--set", "ucx.infiniband=true"]
    else:
        monkeypatch.setattr("gpuscale.run.clusters.loopback.DEVICE", "no-such-device")
    tcp, ucx, *_ = cli("sweep", *flags).json()["sizes"]
    assert tcp["skipped"] is None and "--expose-ucx" in ucx["skipped"]
    assert not any(size["skipped"] for size in cli("sweep", *flags, "--expose-ucx").json()["sizes"])
