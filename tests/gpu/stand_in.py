"""A stand-in for CuPy that keeps its arrays on the host, and refuses what CuPy refuses.

It counts all that costs time on a real GPU, and notes the streams that work goes to. Where CuPy is
installed, every function, method and keyword used through it is checked against the real package.
"""

import ctypes
import importlib
import inspect
import re
import threading
import types
from collections import Counter
from functools import cache

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tests.gpu import emulator

try:
    REAL = importlib.import_module("cupy")
except ImportError:
    REAL = None

# Launches of our kernels, CuPy's own operations, uploads, waits, allocations and bytes to the host.
COSTS = Counter()
STREAMS = set()  # the handles of those that have been given work
KERNELS = []  # the name of each that was launched
CARD = {"MultiProcessorCount": 3, "MaxSharedMemoryPerBlockOptin": 227 << 10}
MEMORY = types.SimpleNamespace(free=1 << 30)
_RUBBISH = 0xA5


class _State(threading.local):
    def __init__(self):
        self.device, self.streams, self.outboxes, self.capturing = 0, [0], [], False


STATE = _State()


def _note(cost):
    COSTS[cost] += 1
    STREAMS.add(STATE.streams[-1])


def _wait():
    _note("waits")
    while STATE.outboxes:
        STATE.outboxes.pop().arrive()


_WAITING = {"flatnonzero", "nonzero", "unique", "bincount"}


@cache
def check_exists(owner, name, keywords=()):
    if REAL is None:
        return
    real = getattr(
        REAL.ndarray if owner == "ndarray" else REAL.cuda if owner == "cuda" else REAL, name
    )
    for keyword in keywords:
        try:
            accepted = inspect.signature(real).parameters
        except ValueError:  # compiled: the docstring starts with the signature
            accepted = re.findall(r"\w+", real.__doc__.partition("\n\n")[0])
        assert keyword in accepted, f"CuPy's {name} takes no {keyword}="


class Device:
    def __init__(self, number):
        check_exists("cuda", "Device")
        self.id, self.attributes = number, CARD

    @property
    def mem_info(self):
        return MEMORY.free, 80 << 30

    def synchronize(self):
        _wait()

    def __enter__(self):
        self._outer, STATE.device = STATE.device, self.id

    def __exit__(self, *error):
        STATE.device = self._outer


class Stream:
    def __init__(self, handle):
        self.ptr = handle

    @staticmethod
    def from_external(stream):
        return Stream(stream.__cuda_stream__()[1])

    def __enter__(self):
        STATE.streams.append(self.ptr)

    def __exit__(self, *error):
        STATE.streams.pop()

    def record(self):
        STATE.outboxes.append(event := _Event())
        return event

    def is_capturing(self):
        return STATE.capturing

    def synchronize(self):
        _wait()


class _Event:
    done = False

    def arrive(self):
        self.done = True


class _Outbox(bytearray):
    """Pinned memory. What a kernel writes there shows only once the host has waited."""

    def __init__(self, size):
        super().__init__([_RUBBISH] * size)
        self._written = np.full(size, _RUBBISH, np.uint8)
        self.ptr = self._written.ctypes.data
        STATE.outboxes.append(self)
        _note("allocations")

    def arrive(self):
        self[:] = self._written.tobytes()
        COSTS["bytes to host"] += 8 * int((self._written.reshape(-1, 8) != _RUBBISH).any(1).sum())


class _Kernel(emulator.Kernel):
    def __call__(self, *arguments, **keywords):
        _note("launches")
        KERNELS.append(self.name)
        super().__call__(*arguments, **keywords)


class RawModule:
    def __init__(self, *, code, options, name_expressions):
        self._code, self._names = code, name_expressions

    def get_function(self, name):
        assert name in self._names
        return _Kernel(self._code, name)


def _flushed(value):
    """CuPy's arithmetic reads a subnormal float32 as zero."""
    is_single = isinstance(value, np.ndarray) and value.dtype == np.float32
    return np.where(abs(value) < np.finfo(np.float32).tiny, 0, value) if is_single else value


def _inward(value):
    if isinstance(value, ndarray):
        assert value.device.id == STATE.device, "an array was used outside its device's context"
        return value._array
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return type(value)(map(_inward, value)) if type(value) in (tuple, list) else value


def _outward(value):
    if isinstance(value, np.ndarray | np.generic):
        return ndarray(np.asarray(value))
    return type(value)(map(_outward, value)) if type(value) in (tuple, list) else value


def _apply(function, arguments, keywords):
    arguments, keywords = _inward(arguments), {k: _inward(v) for k, v in keywords.items()}
    if isinstance(function, np.ufunc) or function in (np.ndarray.astype, np.unique):
        arguments = [_flushed(argument) for argument in arguments]
    with np.errstate(all="ignore"):
        return _outward(_noted(function(*arguments, **keywords), arguments[0]))


def _noted(result, source):
    """Count an operation, unless all that it made is a view."""
    both_arrays = isinstance(result, np.ndarray) and isinstance(source, np.ndarray)
    if not (both_arrays and (not result.size or np.may_share_memory(result, source))):
        _note("operations")
    return result


class ndarray(NDArrayOperatorsMixin):
    __cuda_array_interface__ = None

    def __init__(self, array, dtype=None, memory=None, strides=None):
        if memory is not None:  # the first argument is then a shape
            buffer = (ctypes.c_char * memory.size).from_address(memory.ptr)
            array, self._owner = np.ndarray(array, dtype, buffer, 0, strides), memory.owner
        assert array.dtype.kind in "biufc"
        assert array.dtype.isnative
        self._array, self.device = array, Device(STATE.device if memory is None else memory.device)
        self.data = types.SimpleNamespace(ptr=array.ctypes.data)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        check_exists("ndarray", name)
        found = getattr(self._array, name)
        if not callable(found):
            return _outward(found)

        def method(*arguments, **keywords):
            check_exists("ndarray", name, tuple(keywords))
            if name in ("tolist", "item"):
                return getattr(self.get(), name)()
            return _apply(getattr(np.ndarray, name), (self, *arguments), keywords)

        return method

    def get(self):
        _wait()
        COSTS["bytes to host"] += self._array.nbytes
        return self._array.copy()

    def __array__(self, *arguments, **keywords):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __array_ufunc__(self, ufunc, method, *arguments, **keywords):
        if method != "__call__" or set(keywords) - {"out"}:
            return NotImplemented
        check_exists("cupy", ufunc.__name__)
        return _apply(ufunc, arguments, keywords)

    def __array_function__(self, function, kinds, arguments, keywords):
        check_exists("cupy", function.__name__, tuple(keywords))
        if function.__name__ in _WAITING:
            _wait()
        return _apply(function, arguments, keywords)

    def __getitem__(self, key):
        if isinstance(key, ndarray) and key.dtype == bool:
            _wait()
        plain = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, ndarray) for part in plain):
            _note("operations")
            return _outward(_inward(self)[_inward(key)])
        view = _outward(self._array[_inward(key)])  # which needs no device to be current
        view.device = self.device
        return view

    def __setitem__(self, key, value):
        _note("operations")
        _inward(self)[_inward(key)] = _inward(value)

    def __len__(self):
        return len(self._array)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())


def _creator(name):
    def create(*arguments, **keywords):
        check_exists("cupy", name, tuple(keywords))
        array = getattr(np, name)(*arguments, **keywords)
        if name == "empty":
            array.reshape(-1).view(np.uint8).fill(_RUBBISH)
        _note("allocations")
        return ndarray(array)

    return create


def _asarray(source):
    if isinstance(source, ndarray):
        return source
    _note("uploads")
    return ndarray(np.array(source))


def _add_at(totals, index, terms):
    assert totals.dtype in (np.uint64, np.float64), "CuPy cannot add these in place"
    _apply(np.add.at, (totals, index, terms), {})


def module():
    cuda = types.SimpleNamespace(
        Device=Device,
        Stream=Stream,
        get_current_stream=lambda: Stream(STATE.streams[-1]),
        alloc_pinned_memory=_Outbox,
        UnownedMemory=lambda ptr, size, owner, device: types.SimpleNamespace(**locals()),
        MemoryPointer=lambda memory, offset: memory,
    )
    names = {name: _creator(name) for name in ("empty", "zeros", "ones", "arange")} | {
        "ndarray": ndarray,
        "asarray": _asarray,
        "add": types.SimpleNamespace(at=_add_at),
        "get_default_memory_pool": lambda: types.SimpleNamespace(free_bytes=lambda: 0),
        "RawModule": RawModule,
        "cuda": cuda,
    }
    check_exists("cupy", "RawModule", ("code", "options", "name_expressions"))
    for owner, listed in (("cupy", names), ("cuda", vars(cuda))):
        for name in listed:
            check_exists(owner, name)
    cupy = types.ModuleType("cupy")
    vars(cupy).update(names)
    return cupy
