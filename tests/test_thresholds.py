"""Sweeps and cut points, against scikit-learn and brute force."""

import json
import pickle
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix_at_thresholds

import fastmetrics as fm
from fastmetrics.counts.sorting import sort_floats
from tests.support import ROOT, close, skewed

WEIGHT = st.sampled_from([0, 0.3, 1, 7])


def rows_of_grades(grades):
    return st.lists(
        st.tuples(st.sampled_from(grades), st.integers(-3, 3), WEIGHT), min_size=2, max_size=25
    )


def brute_force(truth, scores, labels, metric, **options):
    places = [*sorted(set(scores)), np.inf]
    cuts = combinations_with_replacement(places, len(labels) - 1)
    guesses = np.array([np.array(labels)[np.searchsorted(c, scores, "right")] for c in cuts])
    return np.nanmax(metric(fm.confusion_matrix(truth, guesses, labels=labels, **options)))


@pytest.mark.parametrize("digits", [1, 12])
@pytest.mark.parametrize("weighted", [False, True])
def test_sweep_matches_scikit_learn(digits, weighted):
    rng = np.random.default_rng(0)
    truth = np.array(["yes", "no"])[skewed(3000, 2)[0]]
    scores = rng.normal(truth == "no").round(digits)
    options = {"pos_label": "no", "sample_weight": rng.random(3000) if weighted else None}
    tables, thresholds = fm.confusion_matrix_at_thresholds(truth, scores, **options)
    expected = confusion_matrix_at_thresholds(truth, scores, **options)
    close(
        [*(x[:, 0] for x in (tables.tn, tables.fp, tables.fn, tables.tp)), thresholds],
        expected,
        1e-10,
    )


@pytest.mark.parametrize("spread", [1, 1e-15, 1e300])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
def test_sorting_floats(spread, dtype):
    values = np.random.default_rng(0).normal(size=5000) * 100
    values = np.r_[values.astype(dtype) * np.float64(spread) + (spread < 1), 0.0, -0.0, -5.0]
    ordered, order = sort_floats(values)
    assert np.array_equal(ordered, np.sort(values))
    assert np.array_equal(ordered, values[order])


@pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
@given(rows_of_grades([0, 1]), st.booleans())
def test_two_classes_are_exact(rows, weighted):
    truth, scores, weights = map(np.array, zip(*rows, strict=True))
    options = {"sample_weight": weights if weighted else None}
    assume(len(set(truth[weights > 0])) == 2)
    for metric in (
        fm.f1,
        fm.markedness,
        fm.accuracy,
        fm.quadratic_weighted_kappa,
        lambda cm: -cm.fp[..., 1] - 2 * cm.fn[..., 1],
    ):
        found = fm.tune_thresholds(truth, scores, metric=metric, **options)
        close(found.score, brute_force(truth, scores, [0, 1], metric, **options))
        close(metric(fm.confusion_matrix(truth, found.predict(scores), **options)), found.score)


@pytest.mark.parametrize(
    "costs", [None, "linear", "quadratic", np.arange(16).reshape(4, 4) * (1 - np.eye(4))]
)
@given(rows=rows_of_grades([-1, 0, 1, 4]), weighted=st.booleans())
def test_ordinal_cuts_are_exact(costs, rows, weighted):
    truth, scores, weights = map(np.array, zip(*rows, strict=True))
    assume(len(set(truth[weights > 0])) > 1)
    labels, options = [-1, 0, 1, 4], {"sample_weight": weights if weighted else None}
    metric = partial(fm.cohen_kappa, weights=costs)
    found = fm.tune_thresholds(truth, scores, metric=metric, labels=labels, **options)
    close(found.score, brute_force(truth, scores, labels, metric, **options))
    close(metric(truth, found.predict(scores), labels=labels, **options), found.score)


def test_many_grades():
    truth = np.arange(3000) % 21
    found = fm.tune_thresholds(truth, truth * 2.0, metric="quadratic_weighted_kappa")
    assert found.cuts.tolist() == list(range(1, 41, 2))


def test_labels_missing_values_and_neighbouring_scores():
    found = fm.tune_thresholds(
        ["b", "a", "a", "?", None],
        [0, 2, None, -9, 1],
        metric="f1",
        pos_label="a",
        nan_policy="omit",
        ignore="?",
    )
    assert (found.cuts.tolist(), found.labels.tolist(), found.score) == ([1], ["b", "a"], 1)
    grades = pd.Categorical(["S", "M", "L"], ["S", "M", "L"], ordered=True)
    assert fm.tune_thresholds(grades, [1, 2, 3], metric="cohen_kappa").predict([2]).tolist() == [
        "M"
    ]
    for scores in (
        np.array([1, np.nextafter(1, 2)]),
        np.float32([1, 1.0000001]),
        np.array([1e308, 1.7e308]),
    ):
        assert fm.tune_thresholds([0, 1], scores, metric="f1").predict(scores).tolist() == [0, 1]
    assert fm.confusion_matrix_at_thresholds([0, 0], [1, 2])[0].counts.tolist() == [
        [[1, 1], [0, 0]],
        [[0, 2], [0, 0]],
    ]
    mask = np.asfortranarray(np.arange(12).reshape(3, 4))
    assert fm.tune_thresholds(mask > 6, mask.copy(), metric="f1", axis=(0, 1)).cuts.tolist() == [
        6.5
    ]


@pytest.mark.parametrize(
    ("truth", "scores", "metric", "message"),
    [
        ([0, 1], [0, np.nan], "f1", "missing value"),
        ([0, 1], [0, np.inf], "f1", "infinite"),
        ([1, 1], [0, 1], "f1", "only one class"),
        (["a", "b"], [0, 1], "cohen_kappa", "pos_label"),
        ([0, 1, 2], [0, 1, 2], "f1", "must be cohen_kappa"),
        (["a", "b", "c"], [0, 1, 2], "cohen_kappa", "no declared order"),
        ([0, 1, 1], np.ones((3, 2)), "f1", "y_score has shape"),
        ([0, 1], ["a", "b"], "f1", "must hold numbers"),
        ([0, 1], [0, 1], partial(fm.f1, average=None), "a cut needs one"),
    ],
)
def test_refusals(truth, scores, metric, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fm.tune_thresholds(truth, scores, metric=metric)


def test_building_and_storing():
    built = fm.Thresholds([0.5, 0.5], ["low", "mid", "high"], 0.25)
    assert built.predict([[0.4], [0.5]]).tolist() == [["low"], ["high"]]
    assert built.predict(0.5) == "high"
    released = json.loads((ROOT / "tests/stored/version_1.json").read_text())["thresholds"]
    for form in (released, json.loads(json.dumps(built.to_dict()))):
        assert fm.Thresholds.from_dict(form) == built == pickle.loads(pickle.dumps(built))
    for cuts in ([1, 0], [0], [0, np.inf]):
        with pytest.raises(ValueError, match="cuts"):
            fm.Thresholds(cuts, [0, 1, 2])
    with pytest.raises(ValueError, match="missing"):
        built.predict([np.nan])
