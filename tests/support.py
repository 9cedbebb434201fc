"""Helpers that several test modules share."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
IN_CI = os.environ.get("CI") == "true"


def missing(reason):
    """Skip for lack of something optional, except in CI, where everything must run."""
    if IN_CI:
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def need(module):
    try:
        return importlib.import_module(module)
    except ImportError:
        missing(f"{module} is not installed")


def outside_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        missing(f"the outside data file {name} is absent")
    return path


def skewed(rows, classes, *, models=None, accuracy=0.7, seed=0, dtype=np.int64):
    rng = np.random.default_rng(seed)
    shares = 1 / np.arange(1, classes + 1)
    truth = rng.choice(classes, rows, p=shares / shares.sum())
    shape = rows if models is None else (models, rows)
    guess = np.where(rng.random(shape) < accuracy, truth, rng.integers(0, classes, shape))
    return truth.astype(dtype), guess.astype(dtype)


def rows_of(table):
    table = np.asarray(table)
    return np.divmod(np.repeat(np.arange(table.size), table.ravel()), len(table))


def run_python(code, *, timeout=180, **environment):
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | environment
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def close(actual, expected, tolerance=1e-12):
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def rated(items, raters, classes, *, accuracy=0.7, missing=0.25, seed=0):
    """Return items x raters, with NaN for the gaps."""
    _, table = skewed(items, classes, models=raters, accuracy=accuracy, seed=seed, dtype=float)
    table[np.random.default_rng([seed, 1]).random(table.shape) < missing] = np.nan
    return table.T.copy()


def tagged(rows, labels, *, share=0.3, seed=0):
    """Return multi-label truth, predictions, and the scores that those were cut from at 0.5."""
    rng = np.random.default_rng(seed)
    truth = rng.random((rows, labels)) < share
    scores = truth + rng.normal(0, 0.5, truth.shape)
    return truth, scores >= 0.5, scores
