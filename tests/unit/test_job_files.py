"""A job file starts the workers that were measured."""

import shlex
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.helpers import execute
from tests.measured_plans import plan_with

SETTINGS = {"gpu": {"cudf_spill": True}, "ucx": {"infiniband": True}, "expose_ucx": True}
FLAGS = (
    "--protocol ucx --device-memory-limit 59190018048 --rmm-pool-size 71873593344 "
    "--set-rmm-allocator-for-libs cupy --enable-cudf-spill "
    "--enable-tcp-over-ucx --enable-nvlink --enable-infiniband"
)
VARIABLES = {
    "DASK_DATAFRAME__SHUFFLE__METHOD": "tasks",
    "CUDF_SPILL": "on",
    "UCX_TLS": "tcp,rc,cuda_copy,cuda_ipc",
}


def containers(text):
    spec = YAML().load(text)["spec"]
    cluster = spec["cluster"]["spec"]
    return [
        each["spec"]["containers"][0]
        for each in (cluster["scheduler"], cluster["worker"], spec["job"])
    ]


def test_a_batch_script_with_a_command():
    script = plan_with(**SETTINGS)[0].job_file(command="python etl.py")
    assert FLAGS in script and "dask scheduler --host 127.0.0.1 --protocol ucx" in script
    assert all(f"export {name}={value}\n" in script for name, value in VARIABLES.items())


def test_a_batch_script_that_sweeps():
    script = plan_with(**SETTINGS)[0].job_file()
    assert all(
        w in script for w in ("gpu.cudf_spill=true", "ucx.infiniband=true", "--transport nvlink")
    )


@pytest.mark.parametrize("command", [None, "python etl.py"])
def test_a_dask_job(command):
    text = plan_with(**SETTINGS)[0].job_file("kubernetes", command=command)
    scheduler, worker, client = pods = containers(text)
    assert shlex.join(worker["args"]).endswith(FLAGS) and "RDMA" in text
    assert "--protocol ucx" in shlex.join(scheduler["args"])
    for pod in pods:
        variables = {each["name"]: each["value"] for each in pod["env"]}
        address = variables.pop("DASK_SCHEDULER_ADDRESS", "")
        assert variables == VARIABLES and address.startswith("ucx://") == (pod is not scheduler)
    assert scheduler["resources"] == client["resources"] == {"limits": {"nvidia.com/gpu": "1"}}


def test_what_was_not_measured_is_not_added():
    memory = plan_with()[1].gpu_memory.model_copy(update={"pool_bytes": None})
    script = plan_with("tcp", {"gpu_memory": memory})[0].job_file(command="true")
    assert not any(word in script.lower() for word in ("rmm", "ucx", "cudf"))


def test_workers_that_gpuscale_did_not_start_are_said_to_be_unknown():
    for plan, _ in (plan_with(of_run={"once": True}), plan_with(cluster={"address": "a:1"})):
        script = plan.job_file(command="true")
        assert "does not say how its workers" in script and "--rmm" not in script


def test_the_users_variables_carry_over_as_text_and_the_machines_do_not():
    own = {"KVIKIO_NTHREADS": "8", "CUPY_ACCELERATORS": "a'b $(touch x)"}
    others = {"CUDA_VISIBLE_DEVICES": "6", "CUDA_HOME": "/opt", "A;touch x;B": "1"}
    plan, _ = plan_with(of_run={"environment": own | others})
    Path("job.sh").write_text("gpuscale() { /usr/bin/env; }\n" + plan.job_file())
    seen = dict(
        line.split("=", 1) for line in execute(["/bin/bash", "job.sh"], env={}).stdout.splitlines()
    )
    assert own.items() <= seen.items() and not others.keys() & seen and not Path("x").exists()
