"""A stand-in for CuPy that keeps its arrays on the host, and refuses what CuPy refuses.

It counts the moments at which a real GPU would make the host wait. Where CuPy is installed,
every function, method and keyword used through it is checked against the real package.
"""

import importlib
import inspect
import re
import types
from functools import cache

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tests.gpu.emulator import RawModule

try:
    REAL = importlib.import_module("cupy")
except ImportError:
    REAL = None

STATE = types.SimpleNamespace(device=0, waits=0, bytes_to_host=0)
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
        self.id, self.attributes = number, {"MultiProcessorCount": 1}

    def __enter__(self):
        self._outer, STATE.device = STATE.device, self.id

    def __exit__(self, *error):
        STATE.device = self._outer


def _inward(value, index=False):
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
    with np.errstate(all="ignore"):
        return _outward(
            function(*_inward(arguments), **{k: _inward(v) for k, v in keywords.items()})
        )


class ndarray(NDArrayOperatorsMixin):
    __cuda_array_interface__ = None

    def __init__(self, array):
        assert array.dtype.kind in "biufc"
        assert array.dtype.isnative
        self._array, self.device = array, Device(STATE.device)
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
            return _apply(getattr(_inward(self), name), arguments, keywords)

        return method

    def get(self):
        STATE.waits += 1
        STATE.bytes_to_host += self._array.nbytes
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
        STATE.waits += function.__name__ in _WAITING
        return _apply(function, arguments, keywords)

    def __getitem__(self, key):
        STATE.waits += isinstance(key, ndarray) and key.dtype == bool
        return _outward(_inward(self)[_inward(key)])

    def __setitem__(self, key, value):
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
            array.reshape(-1).view(np.uint8).fill(0xA5)
        return ndarray(array)

    return create


def _asarray(source):
    return source if isinstance(source, ndarray) else ndarray(np.array(source))


def module():
    check_exists("cupy", "RawModule", ("code", "options", "name_expressions"))
    check_exists("cupy", "asarray")
    check_exists("cupy", "from_dlpack")
    cupy = types.ModuleType("cupy")
    vars(cupy).update(
        {name: _creator(name) for name in ("empty", "zeros", "ones", "arange")},
        ndarray=ndarray,
        asarray=_asarray,
        from_dlpack=lambda tensor: ndarray(np.from_dlpack(tensor)),
        RawModule=RawModule,
        cuda=types.SimpleNamespace(Device=Device),
    )
    return cupy
