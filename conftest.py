"""Settings shared by the tests and the examples in docstrings."""

import os
import sys
from importlib.util import find_spec

# Other libraries' threads spin while they wait, which starves a second test process.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import fastmetrics as fm

os.environ.setdefault("MPLBACKEND", "Agg")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
settings.register_profile(
    "quick", max_examples=60, deadline=None, derandomize=True, database=None,
    suppress_health_check=list(HealthCheck),
)  # fmt: skip
settings.load_profile("quick")
collect_ignore = [] if find_spec("torchmetrics") else ["fastmetrics/integrations/torch_metric.py"]


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use a real GPU, and fail without one")
    parser.addoption("--fuzz", type=int, default=400, help="number of differential fuzzing cases")


def pytest_configure(config):
    if config.getoption("--gpu"):
        try:
            import cupy

            cupy.zeros(1).get()
        except Exception as error:
            raise pytest.UsageError(f"--gpu needs CuPy and a working GPU: {error}") from error


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace):
    doctest_namespace.update(fm=fm, np=np)
