"""Weights, counts, costs and scores at the ends of their dtypes' ranges."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests import naive
from tests.support import close, need, run_python, skewed


def test_one_weight_that_drowns_the_others():
    close(fm.scott_pi([0, 0, 1, 1], [0, 1, 1, 0], sample_weight=[1e17, 1, 3, 1]), 0.75)
    rng = np.random.default_rng(0)
    for seed in range(200):
        truth, guess = (side.tolist() for side in skewed(12, 3, seed=seed))
        weights = rng.random(12)
        weights[: rng.integers(1, 3)] = 10.0 ** rng.integers(15, 40)
        cm = fm.confusion_matrix(truth, guess, sample_weight=weights)
        counts = naive.cells(truth, guess, weights)
        close(fm.matthews_corrcoef(cm), naive.matthews(counts), 1e-9)
        for power, costs in enumerate([None, "linear", "quadratic"]):
            close(fm.cohen_kappa(cm, weights=costs), naive.kappa(counts, power), 1e-9)
            close(fm.scott_pi(cm, weights=costs), naive.kappa(counts, power, pooled=True), 1e-9)
        for name in naive.PER_CLASS:
            for average in ("macro", "weighted", "micro", None):
                expected = naive.averaged(name, counts, average, cm.labels.tolist())
                close(getattr(fm, name)(cm, average=average), expected, 1e-9)


@pytest.mark.parametrize("classes", [2, 200])
def test_sums_of_tables_do_not_overflow(classes):
    small = fm.confusion_matrix(*skewed(1000, classes))
    huge = fm.ConfusionMatrix(small.counts * 22 * 10**11)
    for start in (small, huge, fm.ConfusionMatrix.from_dict(huge.to_dict())):
        total = start
        for _ in range(70):
            total = total + total
            close(fm.cohen_kappa(total), fm.cohen_kappa(small))
        close(total.n, start.n * 2.0**70)
    assert (huge + small).counts.dtype == np.int64


def test_sums_of_weights_are_refused_before_they_overflow():
    total = fm.confusion_matrix([0, 1], [0, 1], sample_weight=[1e280, 1e280])
    assert fm.ConfusionMatrix.from_dict((total + total).to_dict()) == total + total
    with pytest.raises(ValueError, match="limit"):
        for _ in range(100):
            total = total + total


@pytest.mark.parametrize("scale", [1e308, 1e-320])
def test_the_scale_of_the_costs_does_not_matter(scale):
    truth, guess = skewed(300, 3)
    costs = (1 - np.eye(3)) * scale
    for metric in (fm.cohen_kappa, fm.scott_pi):
        close(metric(truth, guess, weights=costs, labels=range(3)), metric(truth, guess))
    tuned = fm.tune_thresholds(
        truth, guess, metric=partial(fm.cohen_kappa, weights=costs), labels=range(3)
    )
    close(tuned.score, fm.tune_thresholds(truth, guess, metric="cohen_kappa").score)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_the_scale_of_the_grades_does_not_matter(scale):
    truth, guess = skewed(300, 3)
    found = fm.quadratic_weighted_kappa(truth * scale, guess * scale, labels=np.arange(3) * scale)
    close(found, fm.quadratic_weighted_kappa(truth, guess))


def test_tiny_weights_while_pytorch_flushes_them():
    need("torch")
    run_python("""
import numpy as np, torch, fastmetrics as fm
bfloat = torch.tensor([1, 3], dtype=torch.int16).view(torch.bfloat16)
cases = [np.float16([5e-5, 1e-4]), np.float32([1e-44, 1e-40]), bfloat]
expected = [weights.tolist() for weights in cases]
assert torch.set_flush_denormal(True)
found = [fm.confusion_matrix([0, 1], [0, 1], sample_weight=w).tp.tolist() for w in cases]
assert found == expected, found
""")


@pytest.mark.parametrize(
    "hold",
    [
        np.array,
        np.uint64,
        np.longdouble,
        list,
        lambda x: [int(i) + 2**70 for i in x],
        pd.Categorical,
    ],
)
def test_scores_that_float64_cannot_tell_apart(hold):
    scores = np.arange(4) + 17 * 10**17
    if np.asarray(hold(scores)).dtype == np.float64:
        pytest.skip("long doubles are doubles here")
    for function in (fm.confusion_matrix_at_thresholds, partial(fm.tune_thresholds, metric="f1")):
        with pytest.raises(ValueError, match="Subtract the smallest"):
            function([0, 0, 1, 1], hold(scores))
    assert fm.tune_thresholds([0, 0, 1, 1], scores - scores.min(), metric="accuracy").score == 1


def test_large_integer_scores_that_are_far_apart():
    stamps = np.arange(4) * 10**9 + 17 * 10**17 + 1
    found = fm.tune_thresholds([0, 0, 1, 1], stamps, metric="accuracy")
    assert found.predict(stamps).tolist() == [0, 0, 1, 1]
    for refused in (
        lambda: fm.Thresholds([17 * 10**17], [0, 1]).predict(np.array([17 * 10**17 - 1])),
        lambda: fm.Thresholds([17 * 10**17 + 1], [0, 1]),
    ):
        with pytest.raises(ValueError, match="cannot tell apart"):
            refused()


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize("low", [-3.0, 0.0, 0.99, 1.0, 6e4])
def test_cuts_exist_in_the_scores_dtype(dtype, low):
    torch = need("torch")
    below = torch.tensor([low], dtype=getattr(torch, dtype))
    neighbours = torch.cat([below, torch.nextafter(below, below + 1e4)])
    for truth, metric in [([0, 1], "accuracy"), ([1, 0], lambda cm: -cm.fp[..., 1])]:
        found = fm.tune_thresholds(truth, neighbours, metric=metric)
        expected = [0, 1] if truth == [0, 1] else [0, 0]
        assert found.predict(neighbours).tolist() == expected
        assert (neighbours >= found.cuts[0]).tolist() == expected
    grades = fm.tune_thresholds(
        [0, 1, 2], torch.cat([below - 1e4, neighbours]), metric="cohen_kappa"
    )
    assert (neighbours >= grades.cuts[1]).tolist() == [False, True]


@pytest.mark.parametrize("unit", [2.0**-700, 2.0**-100, 2.0**700])
@pytest.mark.parametrize("method", ["smoothed", "bca", "asymptotic"])
def test_a_users_metric_gives_the_same_inference_in_any_unit(unit, method):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 200)
    models = truth ^ (rng.random((3, 200)) < 0.2)

    def figures(unit):
        def errors(cm):
            return unit * (cm.fn.sum(-1) / cm.n)

        board = fm.compare(truth, models, metric=errors, method=method, rng=0, n_resamples=199)
        found = [board.p_value, board.low / unit, board.difference_high / unit]
        for guess in (models[0], truth):
            interval = (
                fm.asymptotic_interval(truth, guess, metric=errors)
                if method == "asymptotic"
                else fm.bootstrap(truth, guess, metric=errors, method=method, rng=0)
            )
            found += [interval.high / unit, interval.standard_error / unit]
        return np.hstack(found)

    np.testing.assert_allclose(figures(unit), figures(1.0), rtol=1e-9, atol=1e-12)
