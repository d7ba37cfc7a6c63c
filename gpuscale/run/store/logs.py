"""What a run folder keeps for a bug report. Nothing depends on it, so a failed write is no error."""

import contextlib
from pathlib import Path

from gpuscale.privacy.secrets import redact
from gpuscale.run.driver.process import Driver
from gpuscale.run.preflight import machine

UCX_LOG_BYTES = 2**18
"""Of each process, from the start: the choice of lanes comes first."""


def keep_packages(folder: Path) -> None:
    listing = "".join(f"{name}=={version}\n" for name, version in machine.packages().items())
    with contextlib.suppress(OSError):
        (folder / "packages.txt").write_text(listing)


def add_to_cluster_log(folder: Path, label: str, text: str) -> None:
    with contextlib.suppress(OSError), open(folder / "cluster.log", "a") as file:
        file.write(f"== {label}\n{redact(text)}")


def keep_cluster_log(folder: Path, driver: Driver, label: str, stuck: bool) -> None:
    if log := driver.log.take() + (driver.stacks() if stuck else ""):
        add_to_cluster_log(folder, label, log)


def keep_ucx_logs(folder: Path, driver: Driver, name: str) -> None:
    """Those of the cluster that has just ended. The client's stays, for its next cluster."""
    with contextlib.suppress(OSError):
        parts = []
        for path in sorted(driver.scratch.glob("ucx.*.log")):
            with open(path, errors="replace") as file:
                parts.append(
                    f"== {path.name}\n{driver.secrets.without_known(file.read(UCX_LOG_BYTES))}"
                )
            if path.name != f"ucx.{driver.process.pid}.log":
                path.unlink()
        if parts:
            (folder / "ucx-logs").mkdir(exist_ok=True)
            with open(folder / "ucx-logs" / f"{name}.log", "a") as file:
                file.writelines(parts)
