"""Worked examples, faults met in other libraries, and published values."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

import fastmetrics as fm
from tests.support import close, outside_data, rows_of

CHANCE_CORRECTED = [fm.informedness, fm.markedness, fm.cohen_kappa, fm.matthews_corrcoef]


@pytest.mark.parametrize(
    ("table", "metric", "expected"),
    [
        ([[950, 50], [20, 80]], fm.recall, 0.8),
        ([[950, 50], [20, 80]], fm.specificity, 0.95),
        ([[950, 50], [20, 80]], fm.precision, 80 / 130),
        ([[950, 50], [20, 80]], fm.negative_predictive_value, 950 / 970),
        ([[950, 50], [20, 80]], fm.informedness, 0.75),
        ([[950, 50], [20, 80]], fm.markedness, 0.594766),
        ([[950, 50], [20, 80]], fm.accuracy, 0.936364),
        ([[1000, 0], [100, 0]], fm.accuracy, 0.909091),
        ([[80, 10, 10], [5, 70, 25], [15, 15, 70]], fm.informedness, 0.6),
        ([[80, 10, 10], [5, 70, 25], [15, 15, 70]], fm.markedness, 0.601107),
        ([[90, 0], [10, 0]], fm.cohen_kappa, 0),
        ([[85, 5], [5, 5]], fm.cohen_kappa, 4 / 9),
        ([[89, 1], [1, 9]], fm.cohen_kappa, 8 / 9),
        ([[70000, 10000], [10000, 70000]], fm.cohen_kappa, 0.75),
        ([[70000, 10000], [10000, 70000]], fm.matthews_corrcoef, 0.75),
    ],
)
def test_worked_examples(table, metric, expected):
    close(metric(fm.ConfusionMatrix(table)), expected, 5e-7)
    close(metric(*rows_of(table)), expected, 5e-7)


def test_per_class_values():
    cm = fm.ConfusionMatrix([[80, 10, 10], [5, 70, 25], [15, 15, 70]])
    close(fm.informedness(cm, average=None), [0.7, 0.575, 0.525])
    close(fm.markedness(cm, average=None), [0.7, 0.590501, 0.512821], 5e-7)


@pytest.mark.parametrize("metric", [*CHANCE_CORRECTED, fm.quadratic_weighted_kappa])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("constant", [0, 3, 7])
def test_constant_predictor_scores_exactly_zero(metric, weighted, constant):
    rng = np.random.default_rng(0)
    truth, weights = rng.integers(0, 5, 999), rng.lognormal(0, 3, 999) if weighted else None
    assert metric(truth, np.full(999, constant), sample_weight=weights) == 0
    assert metric(truth, truth, sample_weight=weights) == 1


def test_two_class_identities():
    truth, guess = rows_of([[41, 7], [3, 12]])
    informedness = fm.informedness(truth, guess)
    close(fm.matthews_corrcoef(truth, guess) ** 2, informedness * fm.markedness(truth, guess))
    close(sk.roc_auc_score(truth, guess), (informedness + 1) / 2)


@pytest.mark.parametrize(
    ("truth", "guess", "expected"),
    [
        ([0, 1, 2, 3, 0, 1, 2, 3], [0, 2, 1, 3, 0, 1, 1, 2], 7 / 9),
        ([0, 0, 1, 1, 4, 4], [0, 1, 1, 4, 4, 1], 40 / 97),
        ([-2, -1, 0, 1], [-1, -1, 0, 0], 2 / 3),
        (*(np.array([[-2, -1, 0, 1], [-1, -1, 0, 0]]) + 2**62), 2 / 3),
    ],
)
def test_numbers_are_their_own_scale(truth, guess, expected):
    close(fm.quadratic_weighted_kappa(truth, guess), expected)


def test_the_alphabet_is_not_a_scale():
    sizes = ["S", "M", "L", "XL"]
    truth, guess = ["S", "S", "M", "L", "XL", "XL"], ["S", "M", "M", "XL", "XL", "L"]
    close(fm.quadratic_weighted_kappa(truth, guess, labels=sizes), 14 / 17)
    close(fm.quadratic_weighted_kappa(pd.Categorical(truth, sizes, True), guess), 14 / 17)
    with pytest.raises(ValueError, match="alphabet is not a scale"):
        fm.quadratic_weighted_kappa(truth, guess)
    with pytest.raises(ValueError, match="junk"):
        fm.quadratic_weighted_kappa(pd.Categorical(truth, sizes, True), ["junk", *guess[1:]])
    assert fm.quadratic_weighted_kappa(["a", "b"], ["a", "b"]) == 1


def test_ordinal_scale_guards():
    with pytest.raises(ValueError, match="out of order"):
        fm.quadratic_weighted_kappa([0, 1, 2], [0, 1, 1], labels=[1, 0, 2])
    with pytest.raises(ValueError, match="no place on an ordinal scale"):
        fm.quadratic_weighted_kappa([0, 1, 2], [0, 255, 1], ignore=255)
    with pytest.raises(ValueError, match="99 lies far"):
        fm.quadratic_weighted_kappa([0, 1, 2, 3, 4, 99], [0, 1, 2, 3, 4, 4])


@pytest.mark.filterwarnings("error")
def test_ordinary_scales_are_accepted():
    assert fm.quadratic_weighted_kappa([0, 10, 20, 50], [0, 10, 20, 50]) == 1
    assert fm.quadratic_weighted_kappa([0, 1, 99], [0, 1, 99], labels=[0, 1, 99]) == 1


def test_faults_met_elsewhere():
    counts = fm.confusion_matrix(np.uint8([19]), np.uint8([7]), labels=range(20)).counts
    assert counts[19, 7] == counts.sum() == 1
    close(fm.matthews_corrcoef(fm.ConfusionMatrix([[30000000, 1], [1, 1]])), 0.49999997, 5e-9)
    close(fm.matthews_corrcoef(fm.ConfusionMatrix([[10**17, 1], [1, 1]])), 0.5)
    assert fm.informedness([0, 0, 1, 1], [0, 2, 1, 1]) == 0.75
    assert fm.confusion_matrix([True] * 3, [True] * 3).counts.tolist() == [[0, 0], [0, 3]]
    assert fm.accuracy([0, 1, 1], [0.0, 1.0, 0.0]) == 2 / 3
    assert fm.recall([0, 1, 1, 2, 2], [0, 1, 0, 2, 2], ignore=0, average="macro") == 0.75
    close(fm.cohen_kappa([0, 0, 1, 1], [0, 1, 1, 1], sample_weight=[1, 3, 2, 2]), 0.25)
    pooled = fm.confusion_matrix([0, 0, 0, 1], [0] * 4) + fm.confusion_matrix([1, 1, 1, 0], [1] * 4)
    assert fm.cohen_kappa(pooled) == 0.5


@pytest.mark.parametrize("blank", [None, np.nan, pd.NA])
def test_missing_ratings(blank):
    truth, guess = [0, 1, 1, 0, 0, 1], [0, 1, blank, blank, 1, 1]
    with pytest.raises(ValueError, match="y_pred has a missing value in row 2"):
        fm.cohen_kappa(truth, guess)
    assert fm.cohen_kappa(truth, guess, nan_policy="omit") == 0.5


@pytest.mark.parametrize("metric", [fm.informedness, fm.markedness, fm.matthews_corrcoef])
def test_one_true_class_is_undefined_with_one_warning(metric):
    with pytest.warns(fm.UndefinedMetricWarning, match="only one class") as caught:
        assert np.isnan(metric([1, 1, 1], [[1, 0, 1], [1, 1, 1]])).all()
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_weights(scale):
    weights = np.array([1, 3, 2, 2]) * scale
    close(fm.cohen_kappa([0, 0, 1, 1], [0, 1, 1, 1], sample_weight=weights), 0.25)
    lopsided = [1e18, 1, 3]
    close(fm.specificity([1, 0, 0], [1, 1, 0], sample_weight=lopsided), 0.75)


PUBLISHED = {
    "kappa": fm.cohen_kappa,
    "kappa_linear": lambda *data: fm.cohen_kappa(*data, weights="linear"),
    "kappa_quadratic": fm.quadratic_weighted_kappa,
    "mcc": fm.matthews_corrcoef,
    **{
        metric.__name__ + suffix: lambda *data, metric=metric, average=average: metric(
            *data, average=average
        )
        for metric in (fm.informedness, fm.markedness)
        for suffix, average in [("", "macro"), ("_macro", "macro"), ("_weighted", "weighted")]
    },
}


def as_printed(value, printed):
    assert abs(value - float(printed)) <= 0.5001 * 10.0 ** -len(printed.partition(".")[2])


def test_published_point_values():
    checked = 0
    for entry in json.loads(outside_data("published.json").read_text()):
        cm = fm.ConfusionMatrix(entry["table"])
        for name, printed in entry["published"].items():
            if name == "kappa_custom":
                as_printed(fm.cohen_kappa(cm, weights=entry["costs"]), printed)
            elif not name.endswith(("_se", "_lo", "_hi")):
                as_printed(PUBLISHED[name](cm), printed)
                checked += 1
    assert checked > 30


def test_published_folds():
    rows = pd.read_csv(outside_data("hpc_cv.csv"))
    published = pd.read_csv(outside_data("hpc_cv_published.csv"), index_col="Resample")
    cm = fm.confusion_matrix(rows.obs, rows.pred, by=rows.Resample)
    assert cm.groups.tolist() == published.index.tolist()
    for name, values in published.items():
        close(PUBLISHED[name.replace("prevalence_", "")](cm).round(3), values)


@pytest.mark.parametrize("name", ["cifar10_30models.npz", "imagenet.npz"])
def test_real_predictions(name):
    data = np.load(outside_data(name))
    truth, models = data["y_true"], np.atleast_2d(data["y_pred"])
    close(fm.cohen_kappa(truth, models), [sk.cohen_kappa_score(truth, p) for p in models])
    quadratic = [sk.cohen_kappa_score(truth, p, weights="quadratic") for p in models]
    close(fm.quadratic_weighted_kappa(truth, models), quadratic)
    (tn, fp), (fn, tp) = sk.multilabel_confusion_matrix(truth, models[0]).transpose(1, 2, 0)
    close(fm.informedness(truth, models)[0], np.mean(tp / (tp + fn) + tn / (tn + fp) - 1))
    close(fm.markedness(truth, models)[0], np.mean(tp / (tp + fp) + tn / (tn + fn) - 1))


def test_real_ratings_with_gaps():
    ratings = pd.read_csv(outside_data("convabuse_severity.csv"), index_col="item")
    first = ratings.pop("Annotator1")
    pairs = [
        pd.concat([first, other], axis=1).dropna().T.to_numpy() for _, other in ratings.items()
    ]
    expected = [sk.cohen_kappa_score(*p, weights="quadratic", labels=range(5)) for p in pairs]
    close(fm.quadratic_weighted_kappa(first, ratings, nan_policy="omit"), expected)
