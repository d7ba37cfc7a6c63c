"""CUPTI's activity API. The records and the enums are the real package's, and calls must fit its stubs."""

import ast
import ctypes
import inspect
import os
import threading
import time
from pathlib import Path
from types import SimpleNamespace

RECORD_BYTES = 160
EPOCH = time.time_ns() - time.monotonic_ns()
state = SimpleNamespace(real=None, on=set(), callbacks=None, room=0, subscriber=None)
vars(state).update(buffer=[], correlation=0, dropped=0)
lock = threading.RLock()
CALLS = {
    "kernel": ("RUNTIME", "cudaLaunchKernel_v7000"),
    "copy": ("DRIVER", "cuMemcpyAsync"),
    "memset": ("RUNTIME", "cudaMemsetAsync_v3020"),
    "allocating": ("RUNTIME", "cudaMalloc_v3020"),
    "compiling": ("DRIVER", "cuModuleLoadData"),
}


def fault():
    return os.environ.get("FAKE_CUPTI")


def _record(class_name, kind, start, stop, **fields):
    record = getattr(state.real, class_name)()
    times = {"start": int(start * 1e9) + EPOCH, "end": int(stop * 1e9) + EPOCH}
    fields |= times | {"kind": state.real.ActivityKind[kind], "correlation_id": state.correlation}
    for field, value in fields.items():
        setattr(record, field, value)
    return record


def _work(what, start, stop, name, nbytes):
    """A copy's `name` is its kind, then the kinds of memory at its two ends."""
    if what == "kernel":
        return _record("ActivityKernel11", "CONCURRENT_KERNEL", start, stop, name=name)
    if what == "memset":
        return _record("ActivityMemset4", "MEMSET", start, stop, bytes=nbytes)
    direction, *ends = name.split()
    source, target = (state.real.ActivityMemoryKind[end] for end in ends)
    kind = state.real.ActivityMemcpyKind[direction]
    fields = {"copy_kind": kind, "src_kind": source, "dst_kind": target, "bytes": nbytes}
    if direction == "PTOP":
        return _record("ActivityMemcpyPtoP4", "MEMCPY2", start, stop, **fields)
    return _record("ActivityMemcpy6", "MEMCPY", start, stop, **fields)


def note(what, called, start, stop, name="", nbytes=0):
    """The host's call, and the work that it queued, as far as each is switched on."""
    if not state.on or fault() == "blind":
        return
    with lock:
        state.correlation += 1
        api, function = CALLS[what]
        cbid = getattr(state.real, f"{api.lower()}_api_trace_cbid")[function]
        on_host, made = what in ("allocating", "compiling"), []
        if not on_host and (work := _work(what, start, stop, name, nbytes)).kind in state.on:
            made.append(work)
        if (api, cbid) in state.on:
            fields = {"cbid": cbid, "thread_id": threading.get_ident() % 2**32}
            made.append(_record("ActivityAPI", api, called, stop if on_host else called, **fields))
        if what == "kernel" and fault() == "drops":
            state.dropped += len(made)
            return
        state.buffer += made
        if len(state.buffer) >= state.room:
            activity_flush_all(0)


def get_timestamp():
    return time.monotonic_ns() + EPOCH


def subscribe(callback, userdata):
    if state.subscriber or fault() == "in_use":
        raise state.real.cuptiError(state.real.Result.ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    state.subscriber = 1
    return 1


def unsubscribe(subscriber):
    assert subscriber == state.subscriber
    state.subscriber = None


def activity_register_callbacks(func_buffer_requested, func_buffer_completed):
    size, _ = func_buffer_requested()
    state.callbacks, state.room = func_buffer_completed, size // RECORD_BYTES


def activity_enable(kind):
    if fault() == "refused":
        raise state.real.cuptiError(state.real.Result.ERROR_INSUFFICIENT_PRIVILEGES)
    state.on.add(state.real.ActivityKind(kind))


def activity_disable(kind):
    state.on.discard(kind)


def activity_enable_driver_api(cbid, enable):
    (state.on.add if enable else state.on.discard)(("DRIVER", cbid))


def activity_enable_runtime_api(cbid, enable):
    (state.on.add if enable else state.on.discard)(("RUNTIME", cbid))


def activity_get_num_dropped_records(context, stream_id, dropped):
    ctypes.c_size_t.from_address(dropped).value, state.dropped = state.dropped, 0


def activity_flush_all(flag):
    """Only a forced flush gives the records of unfinished work, and then without their end."""
    with lock:
        now, forced = get_timestamp(), flag == state.real.ActivityFlag.FLUSH_FORCED
        given = [each for each in state.buffer if forced or each.end <= now]
        state.buffer = [each for each in state.buffer if not (forced or each.end <= now)]
        for record in given:
            record.end *= record.end <= now
        state.callbacks(given)
        for record in given:  # Their buffer is freed.
            record.kind = record.start = record.end = 0


def patch_cupti(module):
    if fault() == "missing":
        raise ModuleNotFoundError("No module named 'cupti'")
    state.real = module
    stubs = ast.parse(Path(module.__file__).with_name("cupti.pyi").read_text()).body
    for stub in (each for each in stubs if isinstance(each, ast.FunctionDef)):
        if ours := globals().get(stub.name):
            theirs = [argument.arg for argument in stub.args.args]
            assert list(inspect.signature(ours).parameters) == theirs, stub.name
            setattr(module, stub.name, ours)
