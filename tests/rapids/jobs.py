"""Jobs for the stand-ins."""

import os
import threading
import time

import cupy
import fake_nvidia
import psutil
from distributed import Event
from fake_nvidia.device import process


def holds_200_mb(client):
    return client.submit(lambda: float(cupy.ones(25_000_000).sum()), pure=False)


def wants_torch(client):
    if client is None:
        import torch  # noqa: F401
    return holds_200_mb(client)


def kernel(seconds, ready=None, after_a_copy=False):
    """Sets `ready` when the array may be fetched."""
    if after_a_copy:
        ready.set()
        while process.done_at < time.monotonic():
            time.sleep(0.005)
    fake_nvidia.launch(seconds)
    if ready and not after_a_copy:
        ready.set()


def _sends_beside(client, kernel_seconds, after_a_copy):
    sender, receiver = client.nthreads()
    array, ready = client.submit(cupy.ones, 2_000_000, workers=[sender], pure=False), Event()
    client.submit(len, array, workers=[sender]).result()
    beside = client.submit(kernel, kernel_seconds, ready, after_a_copy, workers=[sender])
    ready.wait()
    return [beside, client.submit(len, array, workers=[receiver], pure=False)]


def kernel_behind_a_copy(client):
    return _sends_beside(client, 0.01, after_a_copy=True)


def copy_behind_a_kernel(client):
    return _sends_beside(client, 1.5, after_a_copy=False)


def outgrows_the_limit(client):
    one = {"workers": list(client.nthreads())[:1], "pure": False}  # So that nothing is sent.
    parts = [client.submit(cupy.ones, 1_000_000, **one) for _ in range(3)]
    return client.submit(lambda *arrays: len(arrays), *parts, **one)


def cudf_spills_to_receive(client):
    def spill():
        from cudf.core.buffer.spill_manager import get_global_manager

        time.sleep(0.3)
        get_global_manager().statistics.log_spill("gpu", "cpu", 2**20, 0.3)

    def beside_tasks():
        (thread := threading.Thread(target=spill)).start()
        thread.join()

    client.run(beside_tasks)
    return client.submit(spill, pure=False)


def launches_through_client_run(client):
    client.run(kernel, 0.7)


def listening_addresses(client, report):
    family = {os.getpid(), *(each.pid for each in psutil.Process().children(recursive=True))}
    sockets = [each for each in psutil.net_connections() if each.pid in family]
    with open(report, "w") as file:
        print(*(each.laddr.ip for each in sockets if each.status == "LISTEN"), file=file)
    return client.submit(kernel, 0, pure=False)
