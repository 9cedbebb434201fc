"""On a GPU, everything gives the CPU's numbers, and the rows stay where they are."""

import pickle
from functools import partial

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.backends.cuda import counters, launch, resampling
from tests.gpu import stand_in
from tests.support import close, missing, run_python, skewed

RNG = np.random.default_rng(0)
METRICS = {
    "kappa": "cohen_kappa",
    "informedness": "informedness",
    "mcc": "matthews_corrcoef",
    "per class": partial(fm.markedness, average=None),
    "micro": partial(fm.f1, average="micro"),
}
CELL_METRICS = {
    "quadratic": "quadratic_weighted_kappa",
    "linear": partial(fm.cohen_kappa, weights="linear"),
    "own": lambda cm: cm.counts[..., 0, 1] / cm.n + cm.tn[..., 0] / cm.n,
}


@pytest.mark.parametrize(
    ("classes", "models", "options"),
    [
        (4, None, {}),
        (60, None, {"stratify": True}),
        (3, 2, {"method": "bca"}),
        (4, 30, {"by": np.arange(2500) % 2}),
        (40, 14, {"stratify": True, "ignore": 3}),
        (4, 3, {"sample_weight": RNG.random(2500), "method": "bca"}),
        (20, 3, {"sample_weight": RNG.random(2500)}),
        (4, 2, {"clusters": RNG.integers(0, 700, 2500)}),
    ],
)
def test_one_seed_draws_the_same_resamples(cupy, classes, models, options):
    truth, guess = skewed(2500, classes, models=models, accuracy=0.4)
    if models == 2:
        options = options | {"labels": range(classes)}
    for metric in (METRICS, METRICS | CELL_METRICS)[: 1 if "ignore" in options else 2]:
        run = partial(fm.bootstrap, metric=metric, n_resamples=37, rng=1, **options)
        expected = run(truth, guess)
        for name, interval in run(cupy.asarray(truth), cupy.asarray(guess)).items():
            close(interval.distribution.get(), expected[name].distribution, 1e-10)
            close(interval.low.get(), expected[name].low, 1e-9)


def test_rows_drawn_on_a_gpu_spread_like_the_cpus_pooled_patterns(cupy):
    truth, guess = skewed(600, 5, models=8, accuracy=0.9)
    run = partial(fm.bootstrap, metric=METRICS, n_resamples=3000, rng=1, stratify=True)
    expected = run(truth, guess)
    for name, interval in run(cupy.asarray(truth), cupy.asarray(guess)).items():
        found, wanted = interval.distribution.get(), expected[name].distribution
        assert not np.array_equal(found, wanted)
        close(interval.estimate.get(), expected[name].estimate)
        close(found.std(-1) / wanted.std(-1), np.ones(found.shape[:-1]), 0.04)
        close((found.mean(-1) - wanted.mean(-1)) / wanted.std(-1), np.zeros(found.shape[:-1]), 0.1)


def test_the_sampler_agrees_at_large_counts(cupy):
    counts = np.exp(np.random.default_rng(0).uniform(2, 19, (30, 30))).astype(np.int64) * 20
    run = partial(fm.bootstrap, metric=lambda cm: cm.fn, n_resamples=20, rng=2, method="percentile")
    on_gpu = run(fm.ConfusionMatrix(cupy.asarray(counts))).distribution.get()
    assert np.array_equal(on_gpu, run(fm.ConfusionMatrix(counts)).distribution)


def test_compare_and_asymptotic_interval(cupy):
    truth, models = skewed(1500, 5, models=30, dtype="f4")
    models[3, ::50] = np.nan
    given = cupy.asarray(truth), cupy.asarray(models)
    run = partial(fm.compare, metric="cohen_kappa", n_resamples=99, rng=0, nan_policy="omit")
    board, expected = run(*given), run(truth, models)
    assert board.model.tolist() == expected.model.tolist()
    close(board.p_value.get(), expected.p_value, 1e-6)
    for interval in (fm.asymptotic_interval, partial(fm.bootstrap, n_resamples=20, rng=0)):
        run = partial(
            interval, metric="informedness", sample_weight=np.arange(1500), nan_policy="omit"
        )
        close(run(*given).high.get(), run(truth, models).high, 1e-9)
    assert repr(fm.report(*given, nan_policy="omit")) == repr(
        fm.report(truth, models, nan_policy="omit")
    )


@pytest.mark.parametrize(
    ("classes", "metric"), [(2, "f1"), (2, "quadratic_weighted_kappa"), (4, "cohen_kappa")]
)
@pytest.mark.parametrize("weights", [None, RNG.random(900)])
def test_thresholds(cupy, classes, metric, weights):
    truth, _ = skewed(900, classes)
    scores = (truth + np.random.default_rng(1).normal(size=900)).round(1).astype("f4")
    scores[5] = np.nan
    given, options = (
        (cupy.asarray(truth), cupy.asarray(scores)),
        {"sample_weight": weights, "nan_policy": "omit"},
    )
    found, expected = (
        fm.tune_thresholds(*x, metric=metric, **options) for x in (given, (truth, scores))
    )
    close(found.cuts, expected.cuts)
    close(found.predict(given[1][6:]).get(), expected.predict(scores[6:]))
    if classes == 2:
        tables, cuts = fm.confusion_matrix_at_thresholds(*given, **options)
        host_tables, host_cuts = fm.confusion_matrix_at_thresholds(truth, scores, **options)
        close(tables.counts.get(), host_tables.counts, 1e-10)
        close(cuts.get(), host_cuts)


@pytest.mark.parametrize(("threads", "shared_bytes"), [(32, 1000), (96, 48 << 10)])
@pytest.mark.parametrize("weighted", [False, True])
def test_launch_parameters_change_nothing(cupy, monkeypatch, threads, shared_bytes, weighted):
    monkeypatch.setattr(launch.TUNING, "threads", threads)
    monkeypatch.setattr(launch.TUNING, "shared_bytes", shared_bytes)
    truth, guess = skewed(70_001, 120, dtype="u1")
    weights = np.arange(truth.size) % 7 if weighted else None
    for function in (fm.confusion_matrix, fm.cohen_kappa):
        found = function(cupy.asarray(truth), guess, sample_weight=weights)
        assert found == function(truth, guess, sample_weight=weights)


@pytest.mark.parametrize("shared_bytes", [64 << 10, 48 << 10])
def test_a_card_with_little_shared_memory_draws_the_same_resamples(cupy, monkeypatch, shared_bytes):
    monkeypatch.setattr(resampling, "card", lambda device: launch.Card(3, shared_bytes))
    truth, models = skewed(2500, 4, models=30, accuracy=0.4)
    run = partial(fm.bootstrap, metric="cohen_kappa", n_resamples=150, rng=1)
    close(run(cupy.asarray(truth), models).distribution.get(), run(truth, models).distribution)


@pytest.mark.parametrize("weighted", [False, True])
def test_sorting_in_pieces(cupy, monkeypatch, weighted):
    monkeypatch.setattr(counters, "_ROWS_PER_SORT", 5000)
    truth, models = skewed(9000, 30_000, models=2)
    models[1, -1] = -7
    options = {"sample_weight": np.arange(9000) % 5 if weighted else None, "ignore": 1}
    given = cupy.asarray(truth), cupy.asarray(models)
    assert fm.confusion_matrix(*given, **options) == fm.confusion_matrix(truth, models, **options)
    with pytest.raises(ValueError, match="holds -7"):
        fm.confusion_matrix(*given, labels=range(30_000))


@pytest.mark.parametrize(
    ("rows", "classes", "models", "options"),
    [
        (60_000, 300, None, {}),
        (60_000, 300, None, {"labels": range(300, -1, -1)}),
        (60_000, 300, None, {"ignore": 2, "sample_weight": np.arange(60_000) % 4 / 4}),
        (70_000, 3000, 2, {}),
        (40_000, 40, 2, {"by": np.arange(40_000) % 50 * 3}),
        (90_000, 9, 1, {"by": np.arange(90_000) // 2, "sample_weight": np.arange(90_000) % 4}),
        (120, 30, 800, {}),
    ],
)
@pytest.mark.filterwarnings("ignore:The score is undefined")
def test_large_tables_stay_on_the_device_and_act_as_others_do(cupy, rows, classes, models, options):
    truth, guess = skewed(rows, classes, models=models, accuracy=0.1)
    given = cupy.asarray(truth), cupy.asarray(guess)
    cm, expected = (fm.confusion_matrix(*x, **options) for x in (given, (truth, guess)))
    assert isinstance(cm._table.counts.values, cupy.ndarray)
    assert cm == expected == pickle.loads(pickle.dumps(cm))
    assert (repr(cm), cm.to_dict()) == (repr(expected), expected.to_dict())
    for name in ("tp", "fn", "fp", "tn", "n"):
        close(getattr(cm, name).get(), getattr(expected, name))
    assert cm + cm + expected == expected + expected + expected
    if models:
        assert (cm[::-1], cm[-1], cm[:0]) == (expected[::-1], expected[-1], expected[:0])
    assert repr(fm.report(cm)) == repr(fm.report(expected))
    metrics = [fm.informedness, partial(fm.f1, average=None)]
    for metric in metrics + [fm.quadratic_weighted_kappa] * ("ignore" not in options):
        close(metric(cm).get(), metric(expected), 1e-11)
        if "by" not in options:
            close(metric(*given, **options).get(), metric(expected), 1e-11)


def test_a_long_sweep_of_thresholds_stays_on_the_device(cupy):
    truth, scores = skewed(30_000, 2)[0], RNG.random(30_000)
    tables, _ = fm.confusion_matrix_at_thresholds(cupy.asarray(truth), cupy.asarray(scores))
    expected, _ = fm.confusion_matrix_at_thresholds(truth, scores)
    assert isinstance(tables._table.counts.values, cupy.ndarray)
    close(fm.f1(tables).get(), fm.f1(expected))


def test_a_million_classes(cupy):
    truth = np.arange(1_000_000)
    guess = np.where(truth % 4, truth, truth[::-1])
    assert float(fm.balanced_accuracy(cupy.asarray(truth), cupy.asarray(guess))) == 0.75


def test_work_happens_on_the_inputs_device(cupy, emulated):
    truth, models = skewed(900, 2, models=20)
    with cupy.cuda.Device(1):
        second = cupy.asarray(models)
    assert fm.accuracy(truth, second).device.id == 1
    assert fm.bootstrap(truth, second, metric="f1", n_resamples=9).low.device.id == 1
    with cupy.cuda.Device(1):
        large = fm.confusion_matrix(*map(cupy.asarray, skewed(60_000, 300)))
    assert large.tn.device.id == fm.accuracy(large + large).device.id == 1
    with pytest.raises(ValueError, match="different GPUs"):
        fm.accuracy(cupy.asarray(truth), second)


def test_the_launcher_checks_its_arguments(cupy):
    for wrong in (cupy.zeros(40, np.int32), cupy.zeros(80, np.float32)[::2]):
        with pytest.raises(TypeError, match="contiguous array of f4"):
            launch.launch("widen_singles", 0, (1,), 1, wrong, 40, cupy.zeros(40))


def test_the_stand_in_refuses_what_cupy_refuses(cupy):
    array = cupy.zeros(3)
    for misuse in (np.asarray, lambda x: x + np.zeros(3), lambda x: np.add(x, x, where=x > 0)):
        with pytest.raises(TypeError):
            misuse(array)


def test_names_are_checked_against_the_real_cupy(cupy, emulated):
    if stand_in.REAL is None:
        missing("CuPy is not installed")
    with pytest.raises(AttributeError):
        np.nanquantile(cupy.zeros(3), 0.5)
    with pytest.raises(AssertionError, match="takes no where"):
        cupy.zeros(3).sum(where=True)


def test_importing_and_scoring_load_nothing_heavy():
    code = "import sys, fastmetrics as fm; fm.f1([0, 1], [0, 1]); print(*sys.modules)"
    heavy = {"cupy", "torch", "jax", "pandas", "polars", "dask", "matplotlib", "tqdm", "sklearn"}
    assert not heavy & set(run_python(code).split())


def test_more_than_four_billion_rows(real):
    labels = real.zeros(2**32 + 5, np.uint8)
    labels[-1] = 1
    assert fm.confusion_matrix(labels, labels).counts.tolist() == [[2**32 + 4, 0], [0, 1]]
