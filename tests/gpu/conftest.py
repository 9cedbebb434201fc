"""Fixtures for tests that need the stand-in, or a real GPU."""

import pytest

from tests.gpu import stand_in


@pytest.fixture
def emulated(request, cupy):
    if request.config.getoption("--gpu"):
        pytest.skip("this test inspects the stand-in")
    return stand_in


@pytest.fixture
def real(request, cupy):
    if not request.config.getoption("--gpu"):
        pytest.skip("this test needs a real GPU: pass --gpu")
    return cupy
