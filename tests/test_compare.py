"""Leaderboards."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm
from benchmarks import false_alarms
from fastmetrics.backends.cpu import feature_sums
from tests.support import close, outside_data, skewed

compare = partial(fm.compare, metric="cohen_kappa", rng=0)


def test_real_models():
    data = np.load(outside_data("cifar10_30models.npz"))
    board = compare(data["y_true"], dict(zip(data["models"], data["y_pred"], strict=True)))
    close(board.estimate, np.sort(fm.cohen_kappa(data["y_true"], data["y_pred"]))[::-1])
    assert (board.p_value < 0.05).sum() >= 21
    assert ((board.difference_high < 0) == (board.p_value < 0.05)).all()
    assert 2 <= board.could_be_best.sum() <= 9


@pytest.mark.parametrize("rows", [200, 2000])
@pytest.mark.parametrize("baseline", [None, 0])
def test_equal_models_seldom_differ(rows, baseline):
    alarms, kept = false_alarms.study(rows, baseline, 200)
    assert alarms <= 0.08
    assert kept.mean() >= 0.93


def test_two_models_agree_with_a_paired_t_test():
    truth, models = skewed(5000, 4, models=2, seed=3)
    expected = stats.ttest_rel(*(models == truth).astype(float))
    board = fm.compare(truth, models, metric="accuracy", baseline=1, rng=0)
    row = board.model.tolist().index(0)
    close(board.p_value[row], expected.pvalue, 0.015)
    close(
        [board.difference_low[row], board.difference_high[row]],
        expected.confidence_interval(),
        5e-4,
    )


def test_a_handful_of_rows_prove_nothing():
    truth = np.arange(500) % 2
    board = compare(truth, [truth, np.where(np.arange(500) < 4, 1 - truth, truth)])
    assert board.p_value[1] > 0.05
    assert board.could_be_best.all()


@pytest.mark.parametrize("method", ["smoothed", "percentile", "bca"])
def test_duplicates_constants_and_undefined_scores(method):
    truth, guess = skewed(400, 3)
    models = {"nan": truth + 5, "a": guess, "lazy": 0 * truth, "b": guess}

    def metric(cm):
        return np.where(cm.tp.sum(-1) == 0, np.nan, fm.cohen_kappa(cm))

    with pytest.warns(fm.UndefinedMetricWarning):
        board = compare(truth, models, metric=metric, method=method)
    assert board.model.tolist() == ["a", "b", "lazy", "nan"]
    assert board.could_be_best.tolist() == [True, True, False, False]
    close(board.p_value, [1, 1, 1e-4, np.nan])
    close(board.difference[:2], [0, 0])
    with (
        pytest.warns(fm.UndefinedMetricWarning),
        pytest.raises(ValueError, match="undefined score"),
    ):
        compare(truth, models, metric=metric, baseline="nan")


def test_a_single_model():
    board = compare(*skewed(100, 3))
    assert (board.model.tolist(), board.p_value.tolist(), board.could_be_best.tolist()) == (
        [0],
        [1],
        [True],
    )
    assert board.low < board.estimate < board.high


def test_a_missing_prediction_drops_the_row_for_all():
    truth, models = skewed(300, 3, models=2, dtype=float)
    models[0, :50] = np.nan
    assert (
        compare(truth, models, nan_policy="omit").to_dict()
        == compare(truth[50:], models[:, 50:]).to_dict()
    )


def test_clusters_widen_the_differences():
    truth, models = skewed(200, 3, models=3)
    repeated = np.repeat(truth, 9), np.repeat(models, 9, axis=1)
    honest = compare(*repeated, clusters=np.arange(1800) // 9)
    close(honest.difference_low, compare(truth, models).difference_low, 0.01)
    assert (compare(*repeated).difference_low > honest.difference_low)[1:].all()


def test_refusals():
    truth, models = skewed(50, 3, models=2)
    for arguments, options, message in [
        ((truth, {"a": truth}), {"baseline": "b"}, "not among the models"),
        ((truth, models), {"baseline": truth}, "name or index"),
        ((truth, models), {"metric": partial(fm.f1, average=None)}, "ranking needs one"),
        ((truth, [models, models]), {}, "one row per model"),
        ((fm.confusion_matrix(truth, models),), {}, "needs the rows"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            compare(*arguments, **options)


@pytest.mark.parametrize("weighted", [False, True])
def test_panels_that_share_one_draw_give_the_same_resamples(monkeypatch, weighted):
    truth, models = skewed(9000, 600, models=12, accuracy=0.5)
    weights = np.linspace(0.5, 2, 9000) if weighted else None
    options = {"metric": "kappa", "sample_weight": weights, "n_resamples": 70, "rng": 0}
    prepared, prepare = [], feature_sums.FeatureSums
    monkeypatch.setattr(
        feature_sums, "FeatureSums", lambda *own: prepared.append(own) or prepare(*own)
    )
    shared = fm.bootstrap(truth, models, **options)
    monkeypatch.setattr(feature_sums, "_FEWEST_BLOCKS", 10**9)
    close(shared.distribution, fm.bootstrap(truth, models, **options).distribution)
    assert len(prepared) == 1
