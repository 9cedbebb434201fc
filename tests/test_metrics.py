"""Every metric against scikit-learn and the naive twin."""

import inspect
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import fastmetrics as fm
from tests import naive
from tests.support import close, need, skewed

pytestmark = pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
LABEL = st.integers(-2, 4)
ROWS = st.lists(
    st.tuples(LABEL, LABEL, st.sampled_from([0, 0.1, 1, 2.5, 1e6])), min_size=1, max_size=30
)
SCALARS = [
    fm.accuracy,
    fm.balanced_accuracy,
    fm.matthews_corrcoef,
    fm.cohen_kappa,
    fm.scott_pi,
    fm.quadratic_weighted_kappa,
    partial(fm.cohen_kappa, weights="linear"),
    *(
        partial(getattr(fm, n), average=a)
        for n in naive.PER_CLASS
        for a in ("macro", "weighted", "micro")
    ),
]


@given(ROWS, st.booleans())
def test_against_the_naive_twin(rows, weighted):
    truth, guess, weights = zip(*rows, strict=True)
    weights = weights if weighted else None
    cm = fm.confusion_matrix(truth, guess, sample_weight=weights)
    counts, labels = naive.cells(truth, guess, weights), sorted({*truth, *guess})
    assert cm.labels.tolist() == labels
    close(cm.counts, naive.table(counts, labels))
    for name in naive.PER_CLASS:
        for average in ("macro", "weighted", "micro", None):
            expected = naive.averaged(name, counts, average, labels)
            close(getattr(fm, name)(cm, average=average), expected, 1e-9)
    close(fm.accuracy(cm), naive.accuracy(counts))
    close(fm.matthews_corrcoef(cm), naive.matthews(counts), 1e-9)
    for power, costs in enumerate([None, "linear", "quadratic"]):
        close(fm.cohen_kappa(cm, weights=costs), naive.kappa(counts, power), 1e-8)
        close(fm.scott_pi(cm, weights=costs), naive.kappa(counts, power, pooled=True), 1e-8)


@pytest.mark.parametrize("classes", [2, 7, 300])
@pytest.mark.parametrize("weighted", [False, True])
def test_against_scikit_learn(classes, weighted):
    truth, guess = skewed(30_000, classes)
    options = {"sample_weight": np.random.default_rng(1).random(truth.size) if weighted else None}
    pairs = [
        (fm.accuracy, sk.accuracy_score),
        (fm.balanced_accuracy, sk.balanced_accuracy_score),
        (fm.matthews_corrcoef, sk.matthews_corrcoef),
    ]
    for costs in (None, "linear", "quadratic"):
        pairs.append(
            (partial(fm.cohen_kappa, weights=costs), partial(sk.cohen_kappa_score, weights=costs))
        )
    for name in ("precision", "recall", "f1", "jaccard"):
        for average in ["macro", "weighted", "micro", None] + ["binary"] * (classes == 2):
            both = getattr(fm, name), getattr(sk, f"{name}_score")
            pairs.append([partial(function, average=average) for function in both])
    for ours, theirs in pairs:
        close(ours(truth, guess, **options), theirs(truth, guess, **options), 1e-11)


def test_scott_pi_is_fleiss_kappa_for_two():
    raters, (truth, guess) = need("statsmodels.stats.inter_rater"), skewed(500, 4)
    close(
        fm.scott_pi(truth, guess),
        raters.fleiss_kappa(raters.aggregate_raters(np.c_[truth, guess])[0]),
    )


@given(ROWS, st.randoms(use_true_random=False))
def test_a_score_depends_on_nothing_else(rows, random):
    truth, guess, weights = map(np.array, zip(*rows, strict=True))
    order = random.sample(range(len(rows)), len(rows))
    company = np.stack([np.full_like(guess, 6), guess, truth])
    alone = fm.confusion_matrix(truth, guess, sample_weight=weights)
    shuffled = fm.confusion_matrix(truth[order], guess[order], sample_weight=weights[order])
    declared = fm.confusion_matrix(truth, guess, sample_weight=weights, labels=range(-9, 9))
    for metric in SCALARS:
        expected = metric(alone)
        close(metric(truth, company, sample_weight=weights)[1], expected, 1e-9)
        close(metric(shuffled), expected, 1e-9)
        close(metric(declared), expected, 1e-9)


def test_positive_label():
    assert fm.recall([-1, 1, 1], [-1, 1, -1]) == 0.5
    assert fm.recall([0, 1, 1], [0, 1, 0], labels=[5, 1, 0]) == 0.5
    assert fm.recall(["n", "y", "y"], ["n", "y", "n"], pos_label="n") == 1
    assert fm.specificity([0, 0], [0, 0]) == 1
    assert np.isnan(fm.precision([0, 0], [0, 0]))
    for truth, options, message in [
        (["n", "y"], {}, "pos_label="),
        ([1, 2], {}, "pos_label="),
        (["n", "y"], {"pos_label": "Y"}, "not one of the labels"),
        ([0, 1, 2], {}, "3 classes occur"),
        ([0, 1], {"average": "mean"}, "average must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.f1(truth, truth, **options)


def test_cost_matrix():
    truth, guess = skewed(500, 3)
    squares = np.subtract.outer(range(3), range(3)) ** 2
    expected = sk.cohen_kappa_score(truth, guess, weights="quadratic")
    close(fm.cohen_kappa(truth, guess, weights=squares, labels=[0, 1, 2]), expected)
    shuffled = pd.DataFrame(squares).iloc[[1, 0, 2], [2, 0, 1]]
    close(fm.cohen_kappa(truth, guess, weights=shuffled, labels=[0, 1, 2]), expected)
    for options, message in [
        ({"weights": squares}, "needs labels="),
        ({"weights": squares, "labels": range(4)}, "4 classes"),
        ({"weights": 1 - squares / 4, "labels": range(3)}, "1 - weights"),
        ({"weights": np.ones(500)}, "sample_weight"),
        ({"weights": "cubic"}, "cubic"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.cohen_kappa(truth, guess, **options)


@pytest.mark.parametrize("metric", {getattr(m, "func", m): None for m in SCALARS})
def test_every_row_option_is_an_explicit_keyword(metric):
    parameters = inspect.signature(metric).parameters
    assert {"labels", "sample_weight", "ignore", "nan_policy", "axis"} <= set(parameters)
    assert "sample_weight :" in metric.__doc__
