"""Records one job with CUPTI broken in each way, on one cluster, and prints what came of each."""

import json
import os
import sys
import time
import types

import cupy
from dask_cuda import LocalCUDACluster
from distributed import Client

import gpuscale


def break_cupti(fault):
    import cupti

    os.environ["FAKE_CUPTI"] = fault
    if fault == "torch":
        profiler = sys.modules["torch.autograd.profiler"] = types.ModuleType("profiler")
        profiler._prepare_profiler = switched_on
    if fault == "missing":
        sys.modules["cupti"] = None
        return
    sys.modules["cupti"] = cupti


def task(number, fault):
    from fake_nvidia import cupti, launch

    if fault == "displaced":  # As a profiler does that the job starts.
        cupti.activity_register_callbacks(lambda: (2**20, 0), lambda records: None)
    if fault == "torch":
        assert not sys.modules["torch.autograd.profiler"]._prepare_profiler()
    launch(0.2)
    time.sleep(0.1)
    return cupy.arange(number)


def switched_on():
    from fake_nvidia import cupti

    return bool(cupti.state.on or cupti.state.subscriber)


if __name__ == "__main__":
    found = {}
    with (
        LocalCUDACluster(n_workers=1, dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        for fault in (
            "",
            "in_use",
            "refused",
            "blind",
            "drops",
            "off",
            "torch",
            "displaced",
            "missing",
        ):
            client.run(break_cupti, fault)
            os.environ["GPUSCALE_CUPTI"] = "off" if fault == "off" else ""
            with gpuscale.record(client, store=False) as recording:
                arrays = client.map(task, [3, 4, 5], fault=fault, pure=False)
                answer = client.submit(lambda all: sum(int(a.sum()) for a in all), arrays).result()
            found[fault] = {
                "answer": answer,
                "waited": float(recording.to_frame()["sync"].sum()),
                "left_on": any(client.run(switched_on).values()),
                "text": " ".join(recording.render().split()),
                **recording.to_dict(),
            }
    print(json.dumps(found))
