"""Each message is tested by following it: the advice must lead to the right number."""

import functools
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import fastmetrics as fm
from fastmetrics.integrations import lightgbm_metric
from tests.support import close, skewed


def message(call, *arguments, **options):
    with pytest.raises((TypeError, ValueError)) as caught:
        call(*arguments, **options)
    return str(caught.value)


def test_multi_label_data():
    truth, guess = np.random.default_rng(0).integers(0, 2, (2, 30, 4))
    advice = message(fm.f1, truth, guess, average="micro")
    assert "multilabel=True" in advice
    close(
        fm.f1(truth, guess, average="micro", multilabel=True),
        sk.f1_score(truth, guess, average="micro"),
    )
    assert 'average="macro"' in message(fm.f1, truth, guess, multilabel=True)
    missed = [[1, 0, 0, 0], [0, 1, 0, 0]], [[0, 0, 1, 0], [0, 0, 0, 1]]
    assert fm.f1(*missed, average="micro", multilabel=True) == 0


def test_scoring_only_some_classes():
    truth, guess = ["O", "O", "O", "PER"], ["PER"] * 4
    advice = message(fm.precision, truth, guess, average="micro", labels=["PER"])
    assert "ignore=" not in advice
    assert "classes=" in advice
    assert fm.precision(truth, guess, average="micro", classes=["PER"]) == 0.25


@pytest.mark.parametrize("hold", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize(
    "function",
    [functools.partial(fm.tune_thresholds, metric="f1"), fm.confusion_matrix_at_thresholds],
)
def test_both_classes_probabilities(hold, function):
    probabilities = np.array([[0.9, 0.1], [0.7, 0.3], [0.6, 0.4]])
    advice = message(function, [0, 0, 1], hold(probabilities))
    assert "positive class's column" in advice
    assert "argmax" not in advice
    assert fm.tune_thresholds([0, 0, 1], probabilities[:, 1], metric="f1").score == 1


@pytest.mark.parametrize("function", [fm.bootstrap, fm.compare, fm.asymptotic_interval])
@pytest.mark.parametrize(("truth", "expected"), [(list("nnyy"), 0.5), (list("nmyy"), 0.5)])
def test_an_option_of_a_named_metric(function, truth, expected):
    guess = list("nnny")
    spelled = re.search(r"as in (.*)\.$", message(function, truth, guess, metric="recall"))[1]
    assert eval(f"function(truth, guess, metric='recall', {spelled})").estimate == expected
    option = re.search(r"as in (.*)\.$", message(fm.recall, truth, guess))[1]
    assert eval(f"fm.recall(truth, guess, {option})") == expected


def test_an_option_of_a_boosters_metric():
    assert 'average="macro"' in message(lightgbm_metric("f1"), [0, 1, 2], np.eye(3))
    assert lightgbm_metric("f1", average="macro")([0, 1, 2], np.eye(3)) == ("f1", 1, True)


@pytest.mark.parametrize("theirs", [sk.recall_score, sk.cohen_kappa_score, sk.matthews_corrcoef])
def test_a_scikit_learn_metric(theirs):
    data = skewed(50, 2)
    advice = message(fm.bootstrap, *data, metric=theirs)
    assert "takes a table" in advice
    name = re.search(r"metric='(\w+)'", advice)[1]
    close(fm.bootstrap(*data, metric=name).estimate, theirs(*data))
    assert "'accuracy'" in message(fm.compare, *data, metric=lambda truth, guess: 0)


def test_an_ordinal_report_gives_the_band_of_quadratic_kappa():
    truth = np.arange(90) % 9
    guess = np.where(truth < 8, truth + 1, truth)
    report = fm.report(truth, guess, ordinal=True)
    assert report.to_dict()["kappa_band"] == "almost perfect"
    assert "quadratic kappa (almost perfect)" in repr(report)
    assert "almost perfect" in repr(fm.report(truth, {"m": guess}, ordinal=True))
    assert fm.report(truth, guess).to_dict()["kappa_band"] == "none"
