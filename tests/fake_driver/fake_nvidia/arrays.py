"""CuPy's arrays, computed by NumPy.

Only what the installed CuPy has is there, calls must fit its signatures, and a host array is
refused wherever CuPy refuses one.
"""

import functools
import inspect
import time
from types import FunctionType, SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from . import device
from .memory import allocate

real = SimpleNamespace(cupy=None, ndarray=None)


def _on_host(value):
    if isinstance(value, ndarray):
        return value._host
    if isinstance(value, np.ndarray) and value.ndim:
        raise TypeError(f"Unsupported type {type(value)}")
    return type(value)(map(_on_host, value)) if type(value) in (list, tuple) else value


def on_device(value):
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(on_device, value))
    if not isinstance(value, np.ndarray | np.generic):
        return value
    array = object.__new__(ndarray)
    array._host = np.asarray(value)
    allocate(array._host, array._host.nbytes if array._host.base is None else 0)
    return array


def _kernel(function, signature_of=None):
    def call(*arguments, **options):
        if inspect.isfunction(signature_of):
            inspect.signature(signature_of).bind(*arguments, **options)
        device.touch()
        options = {name: _on_host(value) for name, value in options.items()}
        start, result = time.monotonic(), function(*_on_host(arguments), **options)
        name = f"cupy_{getattr(function, '__name__', 'kernel').strip('_')}"
        device.ran("kernel", start, start, time.monotonic(), name)
        return on_device(result)

    return call


class ndarray(NDArrayOperatorsMixin):
    __module__ = "cupy"
    __array_priority__ = 100

    def __init__(self, shape, dtype=float, memptr=None, strides=None):
        self._host = np.ndarray(shape, dtype, memptr, strides=strides)

    @property
    def __cuda_array_interface__(self):
        return dict(self._host.__array_interface__)

    @property
    def data(self):
        return self._host.ravel("K").view("u1")

    def get(self, out=None):
        device.copy(self._host.nbytes)
        return self._host.copy("K") if out is None else np.copyto(out, self._host)

    def set(self, host):
        device.copy(host.nbytes, device.TO_DEVICE)
        np.copyto(self._host, host)

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        if not hasattr(real.cupy, ufunc.__name__):
            return NotImplemented
        return _kernel(getattr(ufunc, method))(*inputs, **options)

    def __array_function__(self, function, types, arguments, options):
        path = [*function.__module__.split(".")[1:], function.__name__]
        twin = functools.reduce(lambda found, name: getattr(found, name, None), path, real.cupy)
        return twin(*arguments, **options) if twin else NotImplemented

    def __getattr__(self, name):
        if name.startswith("_") or not hasattr(real.ndarray, name):
            raise AttributeError(f"'ndarray' object has no attribute {name!r}")
        member = getattr(self._host, name)
        return _kernel(member) if callable(member) else on_device(member)

    def __getitem__(self, index):
        return on_device(self._host[getattr(index, "_host", index)])

    def __setitem__(self, index, value):
        self._host[getattr(index, "_host", index)] = _on_host(value)

    def __len__(self):
        return len(self._host)

    def __bool__(self):
        return bool(self.get())

    def __float__(self):
        return float(self.get())

    def __int__(self):
        return int(self.get())

    def __reduce__(self):
        return real.cupy.array, (self.get(),)


def array(value, dtype=None, copy=True, order="K"):
    if hasattr(value, "__cuda_array_interface__"):
        return on_device(np.array(value._host, dtype, copy=copy or None, order=order or "K"))
    host = np.array(value, dtype, order=order or "K")
    device.copy(host.nbytes, device.TO_DEVICE)
    return on_device(host)


def asarray(value, dtype=None, order=None):
    return array(value, dtype, copy=False, order=order)


def asnumpy(value):
    return value.get() if isinstance(value, ndarray) else np.asarray(value)


def _publish(module, name, function):
    """Named as the library's own, so that it is pickled by reference."""
    function.__module__, function.__qualname__, function.__name__ = module.__name__, name, name
    setattr(module, name, function)


def patch_cupy(cupy):
    import cupyx

    real.cupy, real.ndarray = cupy, cupy.ndarray
    for module, twin in ((cupy, np), (cupy.linalg, np.linalg), (cupy.random, np.random)):
        for name in set(twin.__all__) & set(vars(module)):
            theirs, ours = getattr(module, name), getattr(twin, name)
            if callable(ours) and not inspect.isclass(ours) and theirs is not ours:
                _publish(module, name, _kernel(ours, theirs))
    for function in (array, asarray):
        _publish(cupy, function.__name__, function)
    # Its frame is of the module cupy, as the real one's is: the sampler knows a copy by that.
    in_cupy = globals() | {"__name__": "cupy"}
    _publish(cupy, "asnumpy", FunctionType(asnumpy.__code__, in_cupy))
    cupy.ndarray, cupy.cuda.Device, cupyx.zeros_pinned = ndarray, device.Device, np.zeros
    # Arrays count against RMM, as they do once cuDF is imported.
    cupy.get_default_memory_pool = lambda: SimpleNamespace(used_bytes=lambda: 0)
