"""Wrapping, picking, adding and storing tables."""

import datetime
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import multilabel_confusion_matrix

import fastmetrics as fm
from tests.support import ROOT, close, skewed


@pytest.mark.parametrize("classes", [4, 500])
@pytest.mark.parametrize("weighted", [False, True])
def test_four_counts(classes, weighted):
    truth, guess = skewed(3000, classes)
    weights = np.linspace(0, 2, 3000) if weighted else None
    cm = fm.confusion_matrix(truth, guess, sample_weight=weights)
    expected = multilabel_confusion_matrix(truth, guess, sample_weight=weights).reshape(-1, 4).T
    close([cm.tn, cm.fp, cm.fn, cm.tp], expected, 1e-10)
    close(cm.n, 3000)
    assert cm.tn.dtype == cm.counts.dtype == (np.float64 if weighted else np.int64)


def test_is_immutable_and_pickles():
    source = np.array([[1, 2], [3, 4]])
    cm = fm.ConfusionMatrix(source)
    source[0, 0] = 9
    for array in (cm.counts, cm.labels, np.asarray(cm)):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(AttributeError):
        cm.counts = source
    assert pickle.loads(pickle.dumps(cm)).counts.tolist() == [[1, 2], [3, 4]]


def test_ready_tables():
    assert fm.ConfusionMatrix([[1.0, 2.0], [0.0, 1.0]]).counts.dtype == np.int64
    assert fm.ConfusionMatrix([[1.5, 2.0], [0.0, 1.0]]).counts.dtype == np.float64
    truth, guess = pd.Series(list("abbcc")), pd.Series(list("bbddb"))
    assert fm.ConfusionMatrix(pd.crosstab(truth, guess)) == fm.confusion_matrix(truth, guess)
    for counts, labels, message in [
        ([[1, 2, 3]], None, "must be"),
        ([[1, -1], [0, 0]], None, "-1"),
        ([[1, np.nan], [0, 0]], None, "finite"),
        ([[1]], [0, 1], "2 classes"),
        (pd.crosstab(truth, guess, margins=True), None, "margins=False"),
        (pd.crosstab(truth, guess), list("abc"), "'d'"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.ConfusionMatrix(counts, labels)


@pytest.mark.parametrize("classes", [3, 200])
def test_picking(classes):
    truth, models = skewed(900, classes, models=3)
    site = np.array(["x", "y"])[np.arange(900) % 2]
    cm = fm.confusion_matrix(truth, dict(zip("abc", models, strict=True)), by=site)
    for key in [1, -1, slice(1, None), (0, 1), (..., 0), [2, 0], np.array([True, False, True])]:
        index = (
            (slice(None), 0) if key is ... or (isinstance(key, tuple) and key[0] is ...) else key
        )
        assert np.array_equal(cm[key].counts, cm.counts[index])
    assert cm["b", "y"] == cm[1][1] == cm["y"]["b"]
    assert (cm[1].models, cm[1].groups.tolist()) == (None, ["x", "y"])
    assert cm[[2, 0]].models.tolist() == ["c", "a"]
    assert len(list(cm)) == 3
    with pytest.raises(IndexError):
        cm[3]
    with pytest.raises(KeyError):
        cm["d"]


@given(
    st.lists(st.integers(0, 60), max_size=5), st.sampled_from([3, 40]), st.booleans(), st.booleans()
)
def test_adding_equals_counting_at_once(cuts, classes, grouped, text):
    truth, models = skewed(60, classes, models=2, dtype=str if text else int)
    groups = np.arange(60) // 25

    def count(part, names):
        guess = (
            {name: models["ab".index(name)][part] for name in names} if grouped else models[0][part]
        )
        return fm.confusion_matrix(truth[part], guess, by=groups[part] if grouped else None)

    parts = np.split(np.arange(60), sorted(cuts))
    total = sum(count(part, "ba" if i % 2 else "ab") for i, part in enumerate(parts))
    assert total == count(slice(None), "ab")


def test_adding_keeps_a_declared_order():
    def table(labels):
        return fm.confusion_matrix(labels, labels, labels=labels)

    total = fm.confusion_matrix(["high"], ["high"]) + table(["mid", "high"]) + table(["low", "mid"])
    assert total.labels.tolist() == ["low", "mid", "high"]
    assert total.tp.tolist() == [1, 2, 2]
    assert fm.quadratic_weighted_kappa(total) == 1
    with pytest.raises(ValueError, match="conflict"):
        total + table(["high", "low"])
    with pytest.raises(ValueError, match="no declared order"):
        fm.quadratic_weighted_kappa(table(["a", "b"]) + table(["a", "c"]))
    with pytest.raises(TypeError, match="mixes"):
        total + fm.confusion_matrix([1], [1])
    with pytest.raises(ValueError, match="same models"):
        fm.confusion_matrix([1, 1], {"a": [1, 1]}) + fm.confusion_matrix([1], [1])


def test_an_empty_table_adds_as_zero_and_scores_nan():
    empty, cm = fm.confusion_matrix([], []), fm.confusion_matrix(["a", "b"], {"m": ["a", "a"]})
    assert empty + cm == cm + empty == cm
    for metric in (fm.accuracy, fm.f1, fm.markedness, fm.quadratic_weighted_kappa):
        with pytest.warns(fm.UndefinedMetricWarning, match="no rows"):
            assert np.isnan(metric(empty))


def test_a_million_classes():
    truth = np.arange(2_000_000) // 2
    guess = np.where(np.arange(truth.size) % 2, truth, (truth + 1) % 1_000_000)
    cm = fm.confusion_matrix(truth, guess)
    close(fm.informedness(cm), 0.5 - 1 / 1_999_998)
    close(fm.informedness(truth, guess), fm.informedness(cm + cm))
    assert fm.quadratic_weighted_kappa(cm) > 0.9999
    with pytest.raises(ValueError, match="limit"):
        cm.counts  # noqa: B018


def stored_examples():
    days = [datetime.date(2020, 1, day) for day in (1, 1, 2)]
    grades = pd.Categorical(["lo", "hi", "hi"], ["lo", "mid", "hi"], ordered=True)
    return {
        "batched": fm.confusion_matrix(grades, {"a": grades, 2: ["lo"] * 3}, by=days),
        "weighted": fm.confusion_matrix([0, 1, 9], [0, 9, 1], sample_weight=[2, 1, 1], ignore=9),
        "boolean": fm.confusion_matrix([True], [False]),
        "empty": fm.confusion_matrix([], []),
    }


@pytest.mark.parametrize("name", stored_examples())
def test_stored_tables_open_whole(name):
    cm = stored_examples()[name]
    released = json.loads((ROOT / "tests/stored/version_1.json").read_text())[name]
    for form in (json.loads(json.dumps(cm.to_dict(), allow_nan=False)), released):
        rebuilt = fm.ConfusionMatrix.from_dict(form)
        assert rebuilt == cm
        assert (rebuilt.counts.dtype, rebuilt.labels.dtype) == (cm.counts.dtype, cm.labels.dtype)
        assert rebuilt.to_dict() == cm.to_dict()


def test_damaged_stored_tables_are_refused():
    form = fm.ConfusionMatrix([[1, 2], [3, 4]]).to_dict()
    for change, message in [
        ({"version": 99}, "upgrade"),
        ({"format": "other"}, "not a dict made by"),
        ({"labels": [0]}, "outside the table"),
        ({"cells": {}}, "damaged"),
    ]:
        with pytest.raises(ValueError, match=message):
            fm.ConfusionMatrix.from_dict(form | change)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", ">i4", "f4"])
@pytest.mark.parametrize("labels", [None, [0, 1], range(32), [0, 1, 2, 9], [2, 1, 0]])
@pytest.mark.parametrize("ignore", [None, 0, 100])
@pytest.mark.parametrize("odd", [1, 2, 31, 32, 100])
def test_the_short_path_equals_the_general_one(dtype, labels, ignore, odd):
    truth, guess = skewed(700, 2, dtype=dtype)
    for changed in (truth, guess):
        changed[5 if changed is truth else 9] = odd
        outcomes = []
        for axis in (None, 0):  # naming the axis takes the general path
            try:
                cm = fm.confusion_matrix(truth, guess, labels=labels, ignore=ignore, axis=axis)
                outcomes.append(repr(cm.to_dict()))
            except ValueError as error:
                outcomes.append(str(error))
        assert outcomes[0] == outcomes[1]
