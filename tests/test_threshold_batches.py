"""Thresholds under constraints, for many models, groups and labels, and on fresh rows."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import metrics as sk

import fastmetrics as fm
from tests.support import close, need, tagged
from tests.test_areas import scored


def brute_force(truth, scores, weights=None, floors=()):
    """Return the best F1 among the cuts that reach the floors; None if there is none."""
    calls = [scores >= cut for cut in [*np.unique(scores), np.inf]]
    options = {"sample_weight": weights, "zero_division": 0}
    allowed = [
        own for own in calls if all(f(truth, own, **options) >= x - 1e-12 for f, x in floors)
    ]
    return max((sk.f1_score(truth, own, **options) for own in allowed), default=None)


@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, 4), st.integers(1, 3)), min_size=2, max_size=12
    ),
    st.sampled_from([0, 0.5, 2 / 3, 1]),
    st.sampled_from([0, 0.5, 0.8]),
)
def test_constraints_equal_brute_force(rows, recall, precision):
    truth, scores, weights = np.transpose(rows)
    assume(0 < truth.sum() < truth.size)
    expected = brute_force(
        truth, scores, weights, [(sk.recall_score, recall), (sk.precision_score, precision)]
    )
    options = {
        "metric": "f1",
        "at_least": {"sensitivity": recall, fm.precision: precision},
        "sample_weight": weights,
    }
    if expected is None:
        with pytest.raises(ValueError, match="No threshold reaches sensitivity"):
            fm.tune_thresholds(truth, scores, **options)
        return
    found = fm.tune_thresholds(truth, scores, **options)
    close([found.score, fm.f1(truth, found.predict(scores), sample_weight=weights)], [expected] * 2)


def test_constraints_follow_the_positive_class_and_the_direction():
    truth, scores = scored(300)
    words = np.array(["well", "ill"])[truth]
    floors = {"recall": 0.9, "negative_likelihood_ratio": 0.2}
    found = fm.tune_thresholds(
        words, scores, metric="specificity", pos_label="ill", at_least=floors
    )
    calls = found.predict(scores) == "ill"
    assert 0.9 <= fm.recall(truth, calls) < 1
    assert fm.negative_likelihood_ratio(truth, calls) <= 0.2


def test_models_and_groups_equal_brute_force(backend):
    truth, models = scored(120, 2, digits=0)
    site, named = (
        np.array(["north", "south"])[np.arange(120) % 2],
        dict(zip("ab", map(backend.put, models), strict=True)),
    )
    found = fm.tune_thresholds(truth, named, metric="f1", by=site)
    assert found.cuts.shape == (2, 2, 1)
    for name, scores in zip("ab", models, strict=True):
        for group in ("north", "south"):
            rows = truth[site == group], scores[site == group]
            assert found[name, group] == fm.tune_thresholds(*rows, metric="f1")
            close(found[name, group].score, brute_force(*rows))
    for calls in (found.predict(named, by=site), found.predict(backend.put(models), by=site)):
        close(backend.get(fm.f1(fm.confusion_matrix(truth, calls, by=site))), found.score)
    assert [own.groups.tolist() for own in found] == [["north", "south"]] * 2
    assert found.to_frame().columns.tolist() == ["model", "group", "cut", "score"]
    assert "south" in repr(found)
    for by, message in [
        (None, "by="),
        (np.where(truth, "east", site), "'east'"),
        (site[1:], "each row"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            found.predict(named, by=by)


def test_many_models_in_threads_and_with_grades():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 4, 20_000)
    models = truth + rng.normal(size=(3, 20_000))
    for metric, classes in (("qwk", truth), ("youden", truth > 1)):
        found = fm.tune_thresholds(classes, models, metric=metric)
        assert list(found) == [fm.tune_thresholds(classes, own, metric=metric) for own in models]
        assert (found.predict(models)[1] == found[1].predict(models[1])).all()


def test_each_label(backend):
    truth, _, scores = tagged(100, 3)
    scores = scores.round(1)
    found = fm.tune_thresholds(
        backend.put(truth), backend.put(scores), metric="f1", multilabel=True
    )
    close(found.score, [brute_force(*own) for own in zip(truth.T, scores.T, strict=True)])
    assert (found.predict(need("scipy.sparse").csr_array(scores)) == found.predict(scores)).all()
    calls = found.predict(backend.put(scores))
    close(backend.get(fm.f1(truth, calls, average=None, multilabel=True)), found.score)


def test_named_labels_within_groups():
    pandas = need("pandas")
    truth, _, scores = (pandas.DataFrame(own, columns=["art", "law"]) for own in tagged(100, 2))
    site = np.array(["north", "south"])[np.arange(100) % 2]
    plain = fm.tune_thresholds(truth, scores, metric="f1", multilabel=True)
    assert plain["law"] == fm.tune_thresholds(truth["law"], scores["law"], metric="f1")
    assert (plain.predict(scores[["law", "art"]]) == plain.predict(scores)[:, ::-1]).all()
    found = fm.tune_thresholds(truth, {"m": scores}, metric="f1", multilabel=True, by=site)
    report = fm.report(truth, found.predict({"m": scores}, by=site), multilabel=True, by=site)
    close(report.per_class["f1"].reshape(1, 4), found.score)
    assert found["m"]["south", "law"].score == found.score[0, 3]


def test_a_label_with_one_class_does_not_stop_the_batch():
    truth, _, scores = tagged(50, 3)
    truth[:, 0], truth[:, 1] = False, True
    with pytest.warns(fm.UndefinedMetricWarning, match="2 of 3"):
        found = fm.tune_thresholds(truth, scores, metric="f1", multilabel=True)
    assert np.isnan(found.score).tolist() == [True, True, False]
    assert (found.predict(scores)[:, :2] == truth[:, :2]).all()
    assert (
        fm.Thresholds.from_dict(json.loads(json.dumps(found.to_dict(), allow_nan=False))) == found
    )


def test_batches_are_stored_whole_and_hold_no_rows():
    truth, models = scored(5000, 2)
    found = fm.tune_thresholds(
        truth,
        dict(zip("ab", models, strict=True)),
        metric="f1",
        by=np.arange(5000) % 2,
        n_resamples=3,
        rng=0,
    )
    for own in (found, found["a"], found["a", 0]):
        assert fm.Thresholds.from_dict(json.loads(json.dumps(own.to_dict()))) == own
        assert pickle.loads(pickle.dumps(own)) == own
        assert len(pickle.dumps(own)) < 2000
    assert "on fresh rows" in repr(found["a", 0])
    with pytest.raises(TypeError, match="batch"):
        fm.from_scores(models[0], threshold=found)


@pytest.mark.parametrize("metric", ["youden", "qwk"])
def test_the_expected_score_is_near_that_on_fresh_rows(metric):
    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        truth = rng.integers(0, 2 if metric == "youden" else 4, rows)
        return truth, truth + rng.normal(0, 2, rows)

    fresh_truth, fresh_scores = draw(50_000, 99)
    function = fm.informedness if metric == "youden" else fm.quadratic_weighted_kappa
    found = [
        fm.tune_thresholds(*draw(200, seed), metric=metric, n_resamples=20, rng=0)
        for seed in range(60)
    ]
    fresh = np.mean([function(fresh_truth, own.predict(fresh_scores)) for own in found])
    assert np.mean([own.score for own in found]) > fresh + 0.04
    assert np.mean([own.expected_score for own in found]) == pytest.approx(fresh, abs=0.03)
    assert fm.tune_thresholds(*draw(100, 0), metric=metric).expected_score is None


def test_the_expected_score_leaves_out_whole_clusters(backend):
    truth, scores = (backend.put(own.repeat(20)) for own in scored(30, digits=5))
    options = {"metric": "youden", "n_resamples": 20, "rng": 0}
    by_row = fm.tune_thresholds(truth, scores, **options)
    by_cluster = fm.tune_thresholds(truth, scores, clusters=np.arange(600) // 20, **options)
    assert by_cluster.expected_score < by_row.expected_score - 0.1
    assert by_row.expected_score == pytest.approx(by_row.score, abs=0.06)


def test_plot_thresholds(backend):
    truth, scores = scored(200)
    ax = fm.plot_thresholds(
        backend.put(truth), backend.put(scores), metric={"$f$": "f1", "r": "recall"}
    )
    cuts, values = ax.lines[0].get_data()
    close(values, [sk.f1_score(truth, scores >= cut) for cut in cuts])
    close(
        ax.collections[0].get_offsets()[0, 1], fm.tune_thresholds(truth, scores, metric="f1").score
    )
    assert [text.get_parse_math() for text in ax.get_legend().get_texts()] == [False, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_least": ["recall"]}, "maps metrics to numbers"),
        ({"at_least": {"recall": 90}}, "No threshold reaches recall 90"),
        ({"at_least": {"recall": 2}, "by": [0, 0, 1, 1]}, "for the group 0"),
        ({"rng": 0}, "n_resamples=40"),
        ({"n_resamples": 0}, "positive integer"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fm.tune_thresholds([0, 1, 0, 1], [1, 2, 3, 4], metric="f1", **options)
