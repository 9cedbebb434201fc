"""What a call asks of a GPU, counted by the stand-in, must add up to its target on an H100.

The rows here are fewer than in the benchmark, which changes none of these counts.
"""

import sys
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.backends.cuda.jobs import DeviceJob
from tests.support import skewed

# What each costs the host of an H100, in microseconds. A call is one of the package's functions.
PRICES = {
    "launches": 7.5,
    "waits": 14.5,
    "uploads": 17,
    "allocations": 4.6,
    "operations": 11,
    "bytes to host": 1e-4,
    "calls": 0.6,
}
COPIED_BYTES = 3.01e6  # in a microsecond
SMALL_CALL = {"launches": 1, "waits": 1, "allocations": 2, "uploads": 1, "calls": 76}


class Case(NamedTuple):
    call: object
    data: dict  # for `skewed`
    budget: dict
    kernels: float  # microseconds on the device, at the benchmark's size
    target: float  # microseconds


def reading(size, share):
    return size / COPIED_BYTES / share


def kappa(rows, classes, dtype, kernels, target):
    """The one upload is the score itself."""
    budget = SMALL_CALL | {"bytes to host": 24 * classes + 100}
    data = {"rows": rows, "classes": classes, "dtype": dtype}
    return Case(fm.cohen_kappa, data, budget, kernels, target)


CASES = {
    "256 rows": kappa(256, 10, "i8", 0, 270 / 2),
    "256 rows of 1,000 classes": kappa(256, 1000, "i8", 0, 280 / 2),
    "10M rows": kappa(40_000, 10, "i8", reading(16e7, 1), 790 / 2),
    "500M int64 rows": kappa(40_000, 100, "i8", reading(8e9, 1), reading(8e9, 0.9)),
    "500M bytes": kappa(40_000, 100, "u1", reading(1e9, 1), reading(1e9, 0.7)),
    "200M rows of 1,000 classes": kappa(40_000, 1000, "i8", reading(32e8, 1), reading(32e8, 0.8)),
    "their table": Case(
        fm.confusion_matrix,
        {"rows": 270_000, "classes": 1000},
        {"launches": 1, "waits": 4, "allocations": 3, "operations": 6, "calls": 76}
        | {"bytes to host": 1200},
        reading(32e8, 0.71),
        reading(32e8, 0.5),
    ),
    "1,000 models": Case(
        fm.cohen_kappa,
        {"rows": 2048, "classes": 10, "models": 1000, "dtype": "u1"},
        SMALL_CALL | {"uploads": 2, "calls": 82, "bytes to host": 241_000},
        reading(2e9, 1),
        1000,
    ),
    "comparing them": Case(
        partial(fm.compare, metric="cohen_kappa", n_resamples=16),
        {"rows": 2048, "classes": 10, "models": 1000, "dtype": "u1"},
        {"launches": 30, "waits": 46, "allocations": 80, "uploads": 40, "operations": 330}
        | {"calls": 1400, "bytes to host": 1_700_000},
        60_000,
        163_000 / 1.5,
    ),
}


def costs_of(stand_in, call):
    calls = Counter()

    def note(frame, event, _):
        calls["calls"] += event == "call" and "fastmetrics" in frame.f_globals.get("__name__", "")

    stand_in.COSTS.clear()
    sys.setprofile(note)
    try:
        call()
    finally:
        sys.setprofile(None)
    return stand_in.COSTS + calls


@pytest.mark.parametrize("name", CASES)
def test_a_call_keeps_to_its_budget(cupy, emulated, monkeypatch, name):
    case = CASES[name]
    monkeypatch.setattr(emulated.MEMORY, "free", 70 << 30)
    call = partial(case.call, *map(cupy.asarray, skewed(**case.data)))
    call()
    costs = costs_of(emulated, call)
    assert costs["launches"] > 0
    assert not costs - Counter(case.budget), costs
    assert case.kernels + sum(PRICES[cost] * n for cost, n in case.budget.items()) <= case.target


@pytest.mark.parametrize(
    ("function", "rows", "classes"),
    [(fm.cohen_kappa, 500, 4096), (fm.quadratic_weighted_kappa, 2**21, 2048)],
)
def test_a_first_call_finds_unknown_labels_in_one_pass(cupy, emulated, function, rows, classes):
    truth, guess = skewed(rows, classes, dtype="i2")
    guess[-1] = classes - 1
    emulated.KERNELS.clear()
    function(cupy.asarray(truth), cupy.asarray(guess))
    (kernel,) = emulated.KERNELS
    assert "Absent, i16, i16" in kernel


@pytest.mark.parametrize("labels", [np.arange(-1, 2), np.arange(10_000)])
def test_a_miss_costs_one_more_pass_and_only_once(cupy, emulated, labels):
    given = [cupy.asarray(labels[codes]) for codes in skewed(300_000, labels.size)]
    call = partial(fm.cohen_kappa, *given)
    assert [costs_of(emulated, call)["launches"] for _ in range(2)] == [2, 1]


def test_rows_stay_on_the_device(cupy, emulated):
    copied, rng = [], np.random.default_rng(0)
    for rows in (20_000, 200_000):
        truth, models = map(cupy.asarray, skewed(rows, 2, models=3))
        weights, options = cupy.asarray(rng.random(rows)), {"metric": "f1", "labels": [0, 1]}
        emulated.COSTS.clear()
        fm.compare(truth, models, n_resamples=4, sample_weight=weights, **options)
        fm.tune_thresholds(truth, weights, **options).predict(weights)
        copied.append(emulated.COSTS["bytes to host"])
    assert copied[1] <= copied[0] + 100 < 10_000


def test_resampled_scores_stay_on_the_device(cupy, emulated):
    given = list(map(cupy.asarray, skewed(1500, 4, models=40)))
    for function, per_resample in ((fm.bootstrap, 0), (fm.compare, 4)):
        few, many = (
            costs_of(emulated, partial(function, *given, metric="accuracy", n_resamples=count))
            for count in (10, 510)
        )
        assert many["bytes to host"] - few["bytes to host"] == 500 * per_resample


def test_chunks_are_sized_by_free_memory_and_change_nothing(cupy, emulated, monkeypatch):
    given, found = list(map(cupy.asarray, skewed(1500, 4, models=40))), []
    for free in (1 << 30, 1 << 20):
        monkeypatch.setattr(emulated.MEMORY, "free", free)
        emulated.KERNELS.clear()
        interval = fm.bootstrap(*given, metric="cohen_kappa", n_resamples=60, rng=0)
        found.append((emulated.KERNELS.count("draw_totals"), interval.distribution.get()))
    assert found[0][0] == 1 < found[1][0]
    assert np.array_equal(found[0][1], found[1][1])


@pytest.mark.parametrize(
    ("shape", "class_axis"),
    [((256,), None), ((256, 2), 1), ((256, 1000), 1), ((40, 19, 8, 8), 1), ((40, 8, 19), 2)],
)
@pytest.mark.parametrize("models", [0, 3])
def test_an_update_is_one_launch_and_nothing_else(cupy, emulated, shape, class_axis, models):
    rng, total = np.random.default_rng(0), fm.Accumulator(range(1000), ignore=-1)
    truth = cupy.asarray(rng.integers(0, 2, np.delete(shape, class_axis or [])))
    outputs = [cupy.asarray(rng.integers(0, 9, shape).astype("f2")) for _ in range(models or 1)]

    def update():
        own = [
            x if class_axis is None else fm.from_scores(x, class_axis=class_axis) for x in outputs
        ]
        total.update(truth, dict(enumerate(own)) if models else own[0])

    assert costs_of(emulated, update)["waits"] == 0
    costs = costs_of(emulated, update)
    assert costs - Counter(calls=costs["calls"]) == {"launches": 1}
    assert "Mixed" not in emulated.KERNELS[-1]
    if shape == (256,) and not models:  # torchmetrics takes 100 microseconds
        assert PRICES["launches"] + PRICES["calls"] * costs["calls"] <= 100 / 3


@pytest.mark.parametrize(
    ("shape", "lanes"), [((8, 19, 4096), 1), ((4096, 10), 1), ((256, 1000), 4)]
)
def test_scores_take_one_pass_of_a_typed_kernel(cupy, emulated, monkeypatch, shape, lanes):
    scores = np.random.default_rng(0).normal(size=shape).astype("f2")
    truth, view = cupy.asarray(scores.argmax(1)), fm.from_scores(cupy.asarray(scores), class_axis=1)
    call = partial(fm.cohen_kappa, truth, view, axis=tuple(range(truth.ndim)))
    assert float(call()) == 1
    readings, reading = [], DeviceJob.reading
    monkeypatch.setattr(
        DeviceJob, "reading", lambda *own: readings.append(reading(*own)) or readings[-1]
    )
    costs = costs_of(emulated, call)
    assert not costs - Counter(SMALL_CALL | {"calls": 100, "bytes to host": 24_100}), costs
    assert readings == [("Columns<Absent, i64, Highest<Half>, Absent, false>", lanes)]


def test_tables_at_every_threshold_stay_on_the_gpu(emulated, cupy):
    rng = np.random.default_rng(0)
    truth, scores = cupy.asarray(rng.integers(0, 2, 50_000)), cupy.asarray(rng.random(50_000))
    emulated.COSTS.clear()
    tables, thresholds = fm.confusion_matrix_at_thresholds(truth, scores)
    assert fm.informedness(tables).shape == thresholds.shape == (50_000,)
    fm.tune_thresholds(truth, scores, metric="f1", at_least={"recall": 0.9})
    fm.bootstrap(truth, scores, metric="auc", n_resamples=2)
    assert emulated.COSTS["bytes to host"] < 10_000
