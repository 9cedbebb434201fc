"""The likelihood ratios, the geometric mean, and averages over chosen classes."""

import json
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as sk

import fastmetrics as fm
from tests.support import close, need, outside_data, rows_of, skewed

RATIOS = {
    "lr_positive": fm.positive_likelihood_ratio,
    "lr_negative": fm.negative_likelihood_ratio,
    "odds_ratio": fm.diagnostic_odds_ratio,
}
RATES = [
    (fm.precision, sk.precision_score),
    (fm.recall, sk.recall_score),
    (fm.f1, sk.f1_score),
    (fm.jaccard, sk.jaccard_score),
]


def test_published_ratios_and_their_intervals():
    checked = 0
    for case in json.loads(outside_data("published_raters_and_ratios.json").read_text()):
        for name in RATIOS.keys() & case["expected"].keys():
            found = fm.asymptotic_interval(
                fm.ConfusionMatrix(case["data"]["table"]), metric=RATIOS[name]
            )
            for end, value in {"": found.estimate, "_lo": found.low, "_hi": found.high}.items():
                assert round(value, case["digits"][name + end]) == case["expected"][name + end]
                checked += 1
    assert checked == 9


@given(st.lists(st.integers(1, 30), min_size=4, max_size=4), st.booleans())
def test_ratios_against_scikit_learn(cells, weighted):
    truth, guess = rows_of(np.reshape(cells, (2, 2)))
    weights = np.linspace(0.5, 2, truth.size) if weighted else None
    positive, negative = sk.class_likelihood_ratios(truth, guess, sample_weight=weights)
    found = [ratio(truth, guess, sample_weight=weights) for ratio in RATIOS.values()]
    close(found, [positive, negative, positive / negative])


def test_zero_cells(backend):
    truth, guess = map(backend.put, rows_of([[20, 0], [0, 10]]))
    assert [backend.get(ratio(truth, guess)) for ratio in RATIOS.values()] == [np.inf, 0, np.inf]
    positive, negative, _ = fm.bootstrap(truth, guess, metric=[*RATIOS.values()], rng=0).values()
    assert 3 < backend.get(positive.low) < 10 < backend.get(positive.high) == np.inf
    assert backend.get(negative.low) == 0 < 0.2 < backend.get(negative.high) < 0.5
    with pytest.warns(fm.UndefinedMetricWarning, match="0 / 0"):
        assert np.isnan(fm.positive_likelihood_ratio([0, 1], [0, 0]))


def test_a_lower_negative_ratio_ranks_first():
    truth, models = np.arange(200) % 2, {"poor": np.arange(200) % 3 > 0}
    models["good"] = truth ^ (np.arange(200) < 10)
    assert fm.compare(truth, models, metric="negative_likelihood_ratio", rng=0).best == "good"


def test_geometric_mean(backend):
    truth, guess = skewed(400, 5)
    recalls = sk.recall_score(truth, guess, average=None)
    close(backend.get(fm.geometric_mean(*map(backend.put, (truth, guess)))), stats.gmean(recalls))
    close(fm.geometric_mean(truth, guess, classes=[1, 3]), stats.gmean(recalls[[1, 3]]))
    never_found = fm.bootstrap(
        fm.ConfusionMatrix([[50, 0], [5, 0]]), metric="geometric_mean", rng=0
    )
    assert never_found.estimate == never_found.low == 0 < 0.5 < never_found.high


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 5), st.integers(1, 4)), min_size=1),
    st.lists(st.integers(0, 6), min_size=1, unique=True),
    st.sampled_from(RATES),
)
def test_chosen_classes_are_scikit_learns_labels(rows, classes, pair):
    (truth, guess, weights), (ours, theirs) = np.transpose(rows), pair
    in_truth = [label for label in classes if label in truth]
    options = {"sample_weight": weights, "classes": classes, "labels": range(7)}
    with warnings.catch_warnings(action="ignore"):
        each = ours(truth, guess, average=None, **options)
        assert each.shape == (len(classes),)
        for average in ("macro", "weighted", "micro", None) if in_truth else ():
            listed = classes if average == "micro" else in_truth
            expected = theirs(truth, guess, labels=listed, average=average, sample_weight=weights)
            found = ours(truth, guess, average=average, **options)
            close(found if average else found[np.isin(classes, truth)], expected)


def test_chosen_classes_in_intervals(backend):
    truth, guess = map(backend.put, skewed(600, 4))
    options = {"metric": "f1", "average": None}
    for function in (
        fm.asymptotic_interval,
        lambda *rows, **own: fm.bootstrap(*rows, rng=0, **own),
    ):
        every, some = (
            function(truth, guess, **options),
            function(truth, guess, classes=[3, 9, 1], **options),
        )
        close(backend.get(some.low), backend.get(every.low)[[3, 0, 1]] * [1, np.nan, 1])
        assert some.to_frame()["label"].tolist() == [3, 9, 1]
    macro = fm.bootstrap(
        truth, guess, metric=["f1", "kappa"], average="macro", classes=[1, 9], rng=0
    )
    close(backend.get(macro["f1"].estimate), backend.get(every.estimate)[1])
    assert macro["f1"].absent_classes.tolist() == [9]
    score = fm.asymptotic_interval(
        truth, guess, metric="recall", average=None, classes=[2], method="score"
    )
    whole = fm.asymptotic_interval(truth, guess, metric="recall", average=None, method="score")
    close(backend.get(score.low), backend.get(whole.low)[[2]])


def test_chosen_classes_on_dask():
    truth, guess = skewed(500, 4)
    lazy = (need("dask.array").from_array(own, 200) for own in (truth, guess))
    close(
        fm.f1(*lazy, average="macro", classes=[1, 2]),
        sk.f1_score(truth, guess, average="macro", labels=[1, 2]),
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["PER"]}, 'average="macro"'),
        ({"classes": [], "average": "macro"}, "empty"),
        ({"classes": "PER", "average": "macro"}, "sequence"),
        ({"classes": [1], "average": "macro"}, "None of classes"),
        ({"classes": ["PER", "loc"], "average": "macro"}, "'loc'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fm.f1(["O", "PER", "LOC"], ["O", "PER", "O"], **options)


def test_report_gives_the_ratios_of_two_classes():
    cm = fm.ConfusionMatrix([[950, 50], [20, 80]], labels=["well", "ill"])
    close(fm.report(cm).per_class["positive_likelihood_ratio"], [4.75, 16])
    assert "positive likelihood ratio of ill" in repr(fm.report(cm))
    close(fm.report(fm.ConfusionMatrix(cm.counts)).overall["positive_likelihood_ratio"], 16)
    assert "The positive class is well." in repr(fm.report(cm, pos_label="well"))
    close(fm.report(cm, pos_label="well").overall["negative_likelihood_ratio"], 1 / 16)
    assert "positive_likelihood_ratio" not in fm.report(*skewed(50, 3)).overall
