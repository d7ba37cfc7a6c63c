"""Jobs for the stand-ins."""

import time

import cupy
import fake_nvidia


def holds_200_mb(client):
    return client.submit(lambda: float(cupy.ones(25_000_000).sum()), pure=False)


def wants_torch(client):
    if client is None:
        import torch  # noqa: F401
    return holds_200_mb(client)


def kernel(seconds, after=0.0):
    time.sleep(after)
    return bool(fake_nvidia.launch(seconds))


def _sends_beside(client, kernel_seconds, launch_after, fetch_after):
    workers = list(client.nthreads())
    sender, receiver = workers[0], workers[-1]
    array = client.submit(cupy.ones, 2_000_000, workers=[sender], pure=False)
    client.submit(len, array, workers=[sender]).result()
    beside = client.submit(kernel, kernel_seconds, launch_after, workers=[sender], pure=False)
    time.sleep(fetch_after)
    return [beside, client.submit(len, array, workers=[receiver], pure=False)]


def kernel_behind_a_copy(client):
    return _sends_beside(client, 0.01, launch_after=0.4, fetch_after=0)


def copy_behind_a_kernel(client):
    return _sends_beside(client, 1.5, launch_after=0, fetch_after=0.3)


def outgrows_the_limit(client):
    one = {"workers": list(client.nthreads())[:1], "pure": False}  # So that nothing is sent.
    parts = [client.submit(cupy.ones, 1_000_000, **one) for _ in range(3)]
    return client.submit(lambda *arrays: len(arrays), *parts, **one)


def cudf_spills_to_receive(client):
    def spill():
        from cudf.core.buffer.spill_manager import get_global_manager

        time.sleep(0.3)
        get_global_manager().statistics.log_spill("gpu", "cpu", 2**20, 0.3)

    client.run(spill)
    return client.submit(spill, pure=False)


def launches_through_client_run(client):
    client.run(kernel, 0.7)
