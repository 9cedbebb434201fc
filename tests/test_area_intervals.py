"""Intervals and leaderboards of the areas under curves."""

from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

import fastmetrics as fm
from fastmetrics.backends.cpu import curve_kernels
from tests.support import close, tagged
from tests.test_areas import AREAS, probabilities, scored

bootstrap = partial(fm.bootstrap, rng=0)


def delong(truth, models):
    """Return the areas and their covariance, from every pair of a positive and a negative."""
    wins = np.sign(models[:, truth == 1, None] - models[:, None, truth == 0]) / 2 + 0.5
    _, positives, negatives = wins.shape
    return wins.mean((1, 2)), np.cov(wins.mean(2)) / positives + np.cov(wins.mean(1)) / negatives


@pytest.mark.parametrize("digits", [0, 8])
def test_delongs_variance_and_test(backend, digits):
    truth, models = scored(150, 2, digits=digits)
    areas, covariance = delong(truth, models)
    given = backend.put(truth), backend.put(models)
    found = fm.asymptotic_interval(*given, metric="auc")
    close(backend.get(found.standard_error), covariance.diagonal() ** 0.5)
    z = (areas[0] - areas[1]) / np.sqrt([1, -1] @ covariance @ [1, -1])
    board = fm.compare(*given, metric="auc", method="asymptotic")
    close(backend.get(board.p_value)[1], 2 * stats.norm.sf(abs(z)), 1e-9)


@pytest.mark.parametrize("average", ["macro", "weighted", "micro", None])
def test_average_precisions_variance_is_that_of_its_derivatives(average):
    truth, scores = probabilities(60, 3)
    view, weights = fm.from_scores(scores, class_axis=1), np.linspace(0.5, 2, 60)
    area = partial(fm.average_precision, truth, view, average=average)
    pulls = [
        (area(sample_weight=weights * (1 + step)) - area(sample_weight=weights * (1 - step))) / 2e-5
        for step in 1e-5 * np.eye(60)
    ]
    found = fm.asymptotic_interval(
        truth, view, metric="average_precision", average=average, sample_weight=weights
    )
    close(found.standard_error, np.linalg.norm(pulls, axis=0), 1e-7)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("digits", [0, 8])
def test_each_resample_is_a_draw_of_whole_clusters(backend, weighted, digits):
    truth, models = scored(400, 2, digits=digits)
    cluster, site = np.arange(400) % 2, np.arange(400) // 200
    weights = np.linspace(0.5, 2, 400) if weighted else np.ones(400)
    found = bootstrap(
        backend.put(truth), backend.put(models), metric=[ours for ours, _ in AREAS], by=site,
        clusters=cluster, sample_weight=weights if weighted else None, n_resamples=70,
    )  # fmt: skip
    for interval, (_, theirs) in zip(found.values(), AREAS, strict=True):
        chosen = [(site == 1) & kept for kept in (cluster == 0, cluster == 1, True)]
        possible = [
            theirs(truth[own], models[0, own], sample_weight=weights[own]) for own in chosen
        ]
        gaps = abs(backend.get(interval.distribution)[0, 1, :, None] - possible)
        assert gaps.min(1).max() < 1e-12
        assert set(gaps.argmin(1)) == {0, 1, 2}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stratify": True},
        {"by": np.arange(1500) % 3, "sample_weight": np.linspace(0.5, 2, 1500)},
        {"clusters": np.arange(1500) // 7, "by": np.arange(1500) // 700},
    ],
)
@pytest.mark.parametrize("models", [1, 2])
def test_areas_share_resamples_with_label_metrics(backend, options, models):
    truth, scores = scored(1500, models)
    hard = (scores > 0.5) * 1.0
    truth[::11], hard[:, 5:25], hard[0, 100:140] = -1, np.nan, np.nan
    view = fm.from_scores(backend.put(hard), threshold=0.5)
    found = bootstrap(
        truth,
        view,
        metric=["auc", "youden"],
        n_resamples=20,
        ignore=-1,
        nan_policy="omit",
        **options,
    )
    auc, youden = (backend.get(own.distribution) for own in found.values())
    close(auc, (youden + 1) / 2)
    assert auc.std(-1).min() > 0.005


def test_multi_label_areas_share_them_too():
    truth, guess, _ = tagged(300, 3)
    weights = np.linspace(0.5, 2, 300) * (np.arange(300) % 7 > 0)
    found = bootstrap(
        truth,
        guess,
        metric=["auc", "youden"],
        multilabel=True,
        sample_weight=weights,
        n_resamples=20,
    )
    close(found["auc"].distribution, (found["youden"].distribution + 1) / 2)


def test_neither_the_back_end_nor_the_lanes_change_a_resample(cupy, monkeypatch):
    truth, scores = scored(2500)
    options = {"metric": ["auc", "average_precision"], "n_resamples": 21, "stratify": True}
    expected = bootstrap(truth, scores, **options)
    on_gpu = bootstrap(cupy.asarray(truth), cupy.asarray(scores), **options)
    for most in (16 * 2500, 0):
        monkeypatch.setattr(curve_kernels, "MOST_DRAWN_BYTES", most)
        for name, own in bootstrap(truth, scores, **options).items():
            close(own.distribution, expected[name].distribution)
            close(on_gpu[name].distribution.get(), own.distribution)


@pytest.mark.parametrize(
    "options", [{}, {"stratify": True}, {"by": np.arange(900) % 2}, {"method": "bca"}]
)
def test_the_bootstrap_agrees_with_delong(options):
    truth, scores = scored(900)
    expected = fm.asymptotic_interval(truth, scores, metric="auc", by=options.get("by"))
    found = bootstrap(truth, scores, metric="auc", **{"method": "percentile"} | options)
    close(found.standard_error / expected.standard_error, expected.low * 0 + 1, 0.03)
    close(found.low, expected.low, 0.003)


@pytest.mark.parametrize("area", ["auc", "average_precision"])
def test_a_perfect_ranking_of_few_positives_leaves_doubt(area):
    truth = np.arange(200) < 10
    share = 1.96**2 / (10 + 1.96**2)
    found = bootstrap(truth, truth + np.linspace(0, 0.5, 200), metric=area)
    close([found.low, found.high], [1 - share * (0.5 if area == "auc" else 1), 1], 1e-4)


def test_the_default_covers_with_few_positives():
    truth, rng, held = np.arange(110) < 10, np.random.default_rng(0), []
    for seed in range(150):
        found = fm.bootstrap(
            truth, rng.normal(size=110) + 3 * truth, metric="auc", n_resamples=299, rng=seed
        )
        held.append(found.low <= stats.norm.cdf(3 / 2**0.5) <= found.high)
    assert np.mean(held) >= 0.92


@pytest.mark.parametrize("method", ["smoothed", "asymptotic"])
def test_leaderboards(method):
    truth, (good, other) = scored(1000, 2)
    noise, clusters = np.random.default_rng(5).normal(size=1000), np.arange(1000) // 5
    views = {
        name: fm.from_scores(own, threshold=0.5)
        for name, own in {"poor": other + 2 * noise, "good": good}.items()
    }
    boards = fm.compare(
        truth, views, metric=["auc", "kappa"], method=method, clusters=clusters, rng=0
    )
    assert [(own.best, own.could_be_best.tolist()) for own in boards.values()] == [
        ("good", [True, False])
    ] * 2
    site = np.repeat(["north", "south"], 500)
    board = fm.compare_groups(
        truth, np.r_[noise[:500], good[500:]], by=site, metric="auc", method=method, rng=0
    )
    close(board["south"].estimate, sk.roc_auc_score(truth[500:], good[500:]))
    assert board["north"].p_value < 0.01
