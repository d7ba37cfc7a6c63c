"""Run in namespaces of its own: a scheduler and three workers, each worker on its own host.

Each host has another monotonic clock, and cannot import gpuscale or see the job's folder.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from distributed import Client

DASK = [
    sys.executable,
    "-c",
    "import sys; sys.modules['gpuscale'] = None; from dask.__main__ import main; main()",
]


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def state(client):
    def of_worker(dask_worker):
        return os.getpid(), list(dask_worker.plugins), list(sys.path)

    plugins = client.run_on_scheduler(lambda dask_scheduler: sorted(dask_scheduler.plugins))
    return client.run(of_worker), plugins


def main():
    subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)
    for command in (
        "link set lo up",
        "link add hub type bridge",
        "addr add 10.9.0.1/24 dev hub",
        "link set hub up",
    ):
        ip(command)
    subprocess.Popen(
        [*DASK, "scheduler", "--host", "10.9.0.1", "--no-dashboard", "--scheduler-file", "s.json"]
    )
    for host in (2, 3, 4):
        ip(f"netns add h{host}")
        ip(f"link add v{host} type veth peer name eth0 netns h{host}")
        ip(f"link set v{host} master hub up")
        for command in (
            f"addr add 10.9.0.{host}/24 dev eth0",
            "link set eth0 up",
            "link set lo up",
        ):
            ip(f"-n h{host} {command}")
        elsewhere = f"ip netns exec h{host} unshare --time --fork --monotonic {1000 * host}".split()
        subprocess.Popen(
            [*elsewhere, *DASK, "worker", "10.9.0.1:8786", "--nthreads", "1", "--no-nanny"]
        )
    Path("code").mkdir()
    Path("code/helper.py").write_text("def double(n): return 2 * n")
    Path("code/job.py").write_text(
        "import dask.dataframe as dd, pandas as pd, helper\n"
        "def run():\n"
        "    frame = dd.from_pandas(pd.DataFrame({'a': range(1000)}), npartitions=8)\n"
        "    return frame.shuffle('a').map_partitions(helper.double).sum()\n"
    )
    with Client("10.9.0.1:8786", timeout=60) as client:
        client.wait_for_workers(3)
        before = state(client)
        flags = (
            "--scheduler-file s.json --workers 1,2,4 --repeats 1 --warmup 1 --out run --format json"
        )
        command = [
            sys.executable,
            "-m",
            "gpuscale",
            "sweep",
            "--workload",
            "code/job.py:run",
            *flags.split(),
        ]
        swept = subprocess.run(command, stdout=subprocess.PIPE)
        print(swept.stdout.decode()[:3000])
        time.sleep(0.5)
        seen = {"before": before, "after": state(client), "report": json.loads(swept.stdout)}
    Path("seen.json").write_text(json.dumps(seen))
    sys.exit(swept.returncode)


if __name__ == "__main__":
    main()
