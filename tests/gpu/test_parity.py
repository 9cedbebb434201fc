"""On a GPU, everything gives the CPU's numbers, and the rows stay where they are."""

import sys
from functools import partial

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.backends.cuda import launch
from tests.gpu import stand_in
from tests.support import close, missing, need, run_python, skewed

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


@pytest.fixture
def emulated(request, cupy):
    if request.config.getoption("--gpu"):
        pytest.skip("this test inspects the stand-in")
    return stand_in.STATE


@pytest.fixture
def real(request, cupy):
    if not request.config.getoption("--gpu"):
        pytest.skip("this test needs a real GPU: pass --gpu")
    return cupy


@pytest.mark.parametrize(
    ("classes", "models", "options"),
    [
        (4, None, {}),
        (60, None, {"stratify": True}),
        (3, 2, {"method": "bca"}),
        (4, 30, {"by": np.arange(2500) % 2}),
        (40, 14, {"stratify": True, "ignore": 3}),
        (4, 3, {"sample_weight": RNG.random(2500), "method": "bca"}),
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


@pytest.mark.parametrize(("threads", "copies"), [(32, 4), (256, 1)])
def test_launch_parameters_change_nothing(cupy, monkeypatch, threads, copies):
    monkeypatch.setattr(launch.TUNING, "threads", threads)
    monkeypatch.setattr(launch.TUNING, "copies", copies)
    truth, guess = skewed(70_001, 9, dtype="u1")
    assert fm.confusion_matrix(cupy.asarray(truth), guess) == fm.confusion_matrix(truth, guess)


def test_a_million_classes(cupy):
    truth = np.arange(1_000_000)
    guess = np.where(truth % 4, truth, truth[::-1])
    assert float(fm.balanced_accuracy(cupy.asarray(truth), cupy.asarray(guess))) == 0.75


@pytest.mark.parametrize(
    "labels", [np.arange(5), np.arange(1000), np.arange(50_000), np.arange(9) * 10**9]
)
@pytest.mark.parametrize(
    "function", [fm.cohen_kappa, fm.quadratic_weighted_kappa, fm.confusion_matrix]
)
def test_host_waits_once_with_labels_and_twice_without(cupy, emulated, labels, function):
    given = [cupy.asarray(labels[codes]) for codes in skewed(120_000, labels.size)]
    for options, allowed in (({"labels": labels}, 1), ({}, 2)):
        emulated.waits = 0
        function(*given, **options)
        assert 1 <= emulated.waits <= allowed


def test_rows_stay_on_the_device(cupy, emulated):
    copied = []
    for rows in (20_000, 200_000):
        truth, models = map(cupy.asarray, skewed(rows, 2, models=3))
        weights, options = cupy.asarray(RNG.random(rows)), {"metric": "f1", "labels": [0, 1]}
        emulated.bytes_to_host = 0
        fm.compare(truth, models, n_resamples=4, sample_weight=weights, **options)
        fm.tune_thresholds(truth, weights, **options).predict(weights)
        copied.append(emulated.bytes_to_host)
    assert copied[0] == copied[1]


def test_work_happens_on_the_inputs_device(cupy, emulated):
    truth, models = skewed(900, 2, models=20)
    with cupy.cuda.Device(1):
        second = cupy.asarray(models)
    assert fm.accuracy(truth, second).device.id == 1
    assert fm.bootstrap(truth, second, metric="f1", n_resamples=9).low.device.id == 1
    with pytest.raises(ValueError, match="different GPUs"):
        fm.accuracy(cupy.asarray(truth), second)


def test_the_launcher_checks_its_arguments(cupy):
    for wrong in (cupy.zeros(40, np.int32), cupy.zeros(80, np.int64)[::2]):
        with pytest.raises(TypeError, match="contiguous int64"):
            launch.launch("count_rows", 0, 1, wrong)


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


def pretend_on_gpu(torch, array):
    class OnGpu(torch.Tensor):
        is_cuda, is_cpu, device = True, False, torch.device("cuda", 0)

        def numpy(self):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")

        def __dlpack__(self, **options):
            return self.as_subclass(torch.Tensor).__dlpack__(**options)

        def __dlpack_device__(self):
            return 1, 0

    return array.as_subclass(OnGpu)


def test_tensors_come_in_through_dlpack(cupy, emulated):
    torch = need("torch")
    truth, guess = skewed(500, 4)
    for dtype in (torch.int32, torch.bfloat16):
        tensor = torch.tensor(guess, dtype=dtype, requires_grad=dtype.is_floating_point)
        emulated.waits = 0
        assert fm.confusion_matrix(truth, pretend_on_gpu(torch, tensor)) == fm.confusion_matrix(
            truth, guess
        )
        assert emulated.waits == 1


def test_a_gpu_tensor_without_cupy_says_what_to_install(monkeypatch):
    torch = need("torch")
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ImportError, match="cupy-cuda12x"):
        fm.accuracy([0, 1], pretend_on_gpu(torch, torch.arange(2)))


def test_importing_and_scoring_load_nothing_heavy():
    code = "import sys, fastmetrics as fm; fm.f1([0, 1], [0, 1]); print(*sys.modules)"
    heavy = {"cupy", "torch", "jax", "pandas", "polars", "dask", "matplotlib", "tqdm", "sklearn"}
    assert not heavy & set(run_python(code).split())


def test_torch_on_a_side_stream(real):
    import torch

    truth, models = skewed(1_000_000, 5, models=3)
    with torch.cuda.stream(torch.cuda.Stream()):
        source, guess = torch.tensor(models).cuda(), torch.zeros(models.shape, device="cuda")
        torch.cuda._sleep(200_000_000)
        guess.copy_(source)
        scores = fm.cohen_kappa(truth, guess)
        assert scores.device == guess.device
        close(scores.cpu().numpy(), fm.cohen_kappa(truth, models))
        assert fm.Thresholds([2], [0, 1]).predict(guess).sum().item() == (models >= 2).sum()


def test_jax_on_the_gpu(real):
    import jax

    truth, models = skewed(100_000, 5, models=3)
    guess = jax.device_put(models, jax.devices("gpu")[0])
    scores = fm.cohen_kappa(truth, guess)
    assert scores.devices() == guess.devices()
    close(scores, fm.cohen_kappa(truth, models), 1e-6)


def test_more_than_four_billion_rows(real):
    labels = real.zeros(2**32 + 5, np.uint8)
    labels[-1] = 1
    assert fm.confusion_matrix(labels, labels).counts.tolist() == [[2**32 + 4, 0], [0, 1]]
