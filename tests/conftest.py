"""Back ends for the contract tests: Numba, and CUDA on a GPU (--gpu) or else emulated."""

import sys
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from fastmetrics.backends.cuda import launch
from fastmetrics.inputs import plans


@cache
def _stand_in():
    from tests.gpu import stand_in

    return stand_in.module()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Each pair of dtypes is a kernel for the emulator to build, and one row holds every dtype."""
    for item in items if not config.getoption("--gpu") else ():
        if item.name.startswith("test_every_pair_of_dtypes[cuda") and "i2" not in item.name:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _no_plans():
    """Start as a new process would, with no window remembered from another test."""
    plans._PLANS.clear()


@pytest.fixture
def cupy(request, monkeypatch):
    if request.config.getoption("--gpu"):
        import cupy

        return cupy
    monkeypatch.setitem(sys.modules, "cupy", _stand_in())
    # Few threads keep the emulation quick, and make every kernel stride.
    monkeypatch.setattr(launch.TUNING, "threads", 4)
    return _stand_in()


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    """``put`` moves an array to the back end, and ``get`` brings a result back."""
    if request.param == "cpu":
        return SimpleNamespace(put=np.asarray, get=np.asarray, name="cpu")
    cupy = request.getfixturevalue("cupy")
    return SimpleNamespace(put=cupy.asarray, get=lambda result: result.get(), name="cuda")
