"""The workers of a job file, against the installed Dask-CUDA."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from gpuscale.run.clusters.local import cuda_arguments
from gpuscale.run.clusters.request import ClusterRequest
from tests.helpers import execute, fake_driver_environment, on_loopback_only, write
from tests.measured_plans import plan_with
from tests.unit.test_job_files import SETTINGS, containers

pytestmark = pytest.mark.rapids


@pytest.mark.parametrize(
    ("transport", "settings"), [("tcp", {}), ("ucx", {}), ("nvlink", SETTINGS)]
)
def test_its_command_line_gives_the_arguments_that_the_sweep_gave(transport, settings):
    from dask_cuda.cli import worker

    plan, info = plan_with(transport, **settings)
    words = containers(plan.job_file("kubernetes"))[1]["args"]
    parsed = worker.make_context("worker", list(words[3:])).params
    swept = cuda_arguments(ClusterRequest(info.spec, "gpu", transport, 1, (), info.gpu_memory))
    for name in swept.keys() - {"CUDA_VISIBLE_DEVICES", "cudf_spill_stats"}:
        assert str(parsed[name]) == str(swept[name]), name
    assert not parsed["preload_argv"] and not parsed["scheduler"]  # Unknown flags would go there.


@pytest.mark.slow
def test_a_batch_script_starts_them_with_every_port_on_loopback():
    job = """
        import json, socket, subprocess
        import dask
        from distributed import Client

        def seen(dask_worker):
            pool = next(p for p in dask_worker.plugins.values() if type(p).__name__ == "RMMSetup")
            return dask_worker.address[:6], int(pool.initial_pool_size), dask_worker.data.device_buffer.n

        with Client() as client:
            workers = list(client.run(seen).values())
        ports = subprocess.check_output(["ss", "-Hltn"], text=True).splitlines()
        shuffle = dask.config.get("dataframe.shuffle.method")
        json.dump([workers, shuffle, [each.split()[3] for each in ports]], open("seen.json", "w"))
        """
    plan, info = plan_with()
    command = shlex.join(["python", write("job.py", job)])
    # Slurm's part is to start the step, and to end all of the job's processes.
    write("job.sh", 'srun() { shift 2; "$@"; }\n' + plan.job_file(command=command))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = fake_driver_environment(FAKE_MACHINE="nvlink", PATH=path, SLURM_JOB_ID="1")
    env["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, range(plan.choice.workers)))
    own_processes = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    done = execute(on_loopback_only([*own_processes, "bash", "job.sh"]), env=env, timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr
    workers, shuffle, ports = json.loads(Path("seen.json").read_text())
    measured = ["ucx://", info.gpu_memory.pool_bytes, info.gpu_memory.spill_limit_bytes]
    assert (workers, shuffle) == ([measured] * plan.choice.workers, "tasks")
    assert ports and all(each.startswith("127.0.0.1:") or "%lo:" in each for each in ports), ports
