"""Jobs for the stand-ins. Dask fuses the steps of each into one task, so lines must be told apart."""

import time

import cupy
import dask.array as da
from fake_nvidia import device


def long_kernel(block):
    device.launch(0.3, "_ZN6filter8convolveIfLi3EEEvPKT_PS1_i")
    return block


def short_kernel(block):
    device.launch(0.02, "cupy_add__float32")
    return block


def short_python(block):
    time.sleep(0.02)
    return block


def long_python(block):
    time.sleep(0.3)
    return block


def there_and_back(block):
    cupy.asarray(cupy.asnumpy(cupy.ones(300_000)))
    return block


def busy():
    values = da.ones(4, chunks=1)
    values = values.map_blocks(short_python, meta=values._meta)
    values = values.map_blocks(long_kernel, meta=values._meta)
    return values.map_blocks(short_kernel, meta=values._meta)


def starved():
    values = da.ones(4, chunks=1)
    values = values.map_blocks(short_python, meta=values._meta)
    values = values.map_blocks(long_python, meta=values._meta)
    return values.map_blocks(short_kernel, meta=values._meta)


def copies():
    values = da.ones(4, chunks=1)
    values = values.map_blocks(short_python, meta=values._meta)
    values = values.map_blocks(there_and_back, meta=values._meta)
    return values.map_blocks(short_kernel, meta=values._meta)


def launch_many():
    for _ in range(30_000):
        device.launch(1e-6, "cupy_add__float32")


def keep_few_rows(dask_worker):
    for plugin in dask_worker.plugins.values():
        if hasattr(plugin, "gpu"):
            plugin.gpu.activity.log.most_rows = 100


def tiny_kernels(client):
    """A recording must be small, so its records are merged as those of ten million kernels are."""
    client.run(keep_few_rows)
    return client.submit(launch_many, pure=False)


def allocate_and_compile():
    device.host_call("allocating", 0.5)
    device.host_call("compiling", 0.4)
    device.launch(0.02)


def waits_for_cuda(client):
    return client.submit(allocate_and_compile, pure=False)


def concatenates(client):
    return client.submit(device.enqueue, "copy", 0.5, "DTOD DEVICE DEVICE", 2**30, pure=False)


def exchanges():
    """Each of four blocks is made, and then needed by two tasks."""
    values = da.ones(4 * 250_000, chunks=250_000).map_blocks(cupy.asarray, meta=cupy.ones(0))
    values = values.map_blocks(long_kernel, meta=values._meta)
    return (values + values[::-1]).sum()
