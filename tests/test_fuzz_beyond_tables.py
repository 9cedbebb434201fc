"""A seeded fuzzer of ratings, areas, many labels and thresholds. --fuzz sets its length."""

import sys
import warnings
from functools import partial

import numpy as np
import pytest
from scipy import sparse

import fastmetrics as fm
from tests import naive_raters
from tests.support import close
from tests.test_fuzz import SHARDS, check_interval, hold, on_host


class Case:
    def __init__(self, seed):
        self.seed, self.rng = seed, np.random.default_rng(seed)
        self.place = self.pick("containers", "arrays", "cuda")
        self.rows = self.pick(2, 5, 30, 30, 90)
        self.put = sys.modules["cupy"].asarray if self.place == "cuda" else np.asarray
        self.weights = self.pick(None, None, self.rng.choice([0.25, 0.5, 9.5], self.rows))
        self.method = self.pick("smoothed", "smoothed", "percentile", "bca")

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def hold(self, values):
        return hold(list(values), self.rng, self.place)

    def check_intervals(self, *given, metric, expected, **options):
        """Check the whole, and then that clusters and groups raise nothing."""
        bootstrap = partial(
            fm.bootstrap,
            *given,
            metric=metric,
            n_resamples=12,
            method=self.method,
            rng=self.seed,
            **options,
        )
        for extra in ({}, {"clusters": np.arange(self.rows) % 4}):
            try:
                found = bootstrap(**extra)
            except ValueError as error:
                if not (extra and "single cluster" in str(error)):
                    raise
                continue
            estimate, low, high = (on_host(x) for x in (found.estimate, found.low, found.high))
            close(estimate, expected, 1e-9)
            assert not (low > high).any()
            if self.method == "smoothed":
                assert ((low <= estimate + 1e-9) & (estimate <= high + 1e-9))[
                    ~np.isnan(estimate)
                ].all()
        by = self.rng.integers(0, 3, self.rows)
        assert repr(bootstrap(by=by))
        assert repr(fm.asymptotic_interval(*given, metric=metric, by=by, **options))


def ratings(case):
    rng, size, raters = case.rng, case.pick(2, 3, 6, 40), case.pick(2, 3, 7)
    labels = list(range(1, 1 + size * (step := case.pick(1, 1, 3, 10**9)), step))
    codes = rng.choice(size, (case.rows, raters), p=rng.dirichlet(np.full(size, case.pick(0.2, 1))))
    codes = np.where(rng.random(codes.shape) < case.pick(0, 0.6, 1), codes[:, :1], codes)
    is_gap = rng.random(codes.shape) < case.pick(0, 0.5)
    is_gap[0] = False
    table = np.where(is_gap, None, np.array(labels, object)[codes])
    if case.pick(True, False):
        given = fm.Ratings({rater: case.hold(own) for rater, own in enumerate(table.T)}, labels)
    else:
        item, rater = np.indices(table.shape).reshape(2, -1).tolist()
        given = fm.Ratings.from_long(*map(case.hold, (item, rater, table.ravel())), labels)
    name = case.pick("fleiss_kappa", "conger_kappa", "gwet_ac", "brennan_prediger", None, None)
    if name is None:
        level = case.pick("nominal", "ordinal", "interval", "ratio")
        metric, expected = (
            partial(fm.krippendorff_alpha, level=level),
            naive_raters.alpha(table.tolist(), level),
        )
    else:
        kind = case.pick(None, "linear", "quadratic")
        metric, expected = (
            partial(getattr(fm, name), weights=kind),
            naive_raters.gwet_family(name, table.tolist(), labels, kind),
        )
    close(on_host(metric(given)), expected, 1e-9)
    case.check_intervals(given, metric=metric, expected=expected)
    assert repr(fm.report(given, ordinal=True))
    assert (on_host(fm.pairwise(given, metric=metric).n) == ~is_gap.T * 1 @ (~is_gap * 1)).all()


@np.errstate(invalid="ignore")
def naive_area(name, is_positive, scores, weights):
    positive, negative = weights * is_positive, weights * ~is_positive
    if name == "roc_auc":
        wins = np.sign(scores[:, None] - scores) / 2 + 0.5
        return positive @ wins @ negative / (positive.sum() * negative.sum())
    called = scores >= scores[:, None]
    return positive @ (called @ positive / (called @ weights)) / positive.sum()


def areas(case):
    rng, size = case.rng, case.pick(2, 2, 4)
    truth = rng.choice(size, case.rows, p=rng.dirichlet(np.ones(size)))
    scores = (np.eye(size)[truth] + rng.normal(size=(2, case.rows, size))).round(case.pick(0, 6))
    scores = scores.astype(case.pick("f2", "f4", "f8"))
    scores[:, 1:][rng.random((2, case.rows - 1)) < case.pick(0, 0, 0.3)] = np.nan
    truth[1:][rng.random(case.rows - 1) < case.pick(0, 0.3)] = -1
    name, weights = (
        case.pick("roc_auc", "average_precision"),
        np.ones(case.rows) if case.weights is None else case.weights,
    )
    kept = (truth >= 0) & ~np.isnan(scores[..., 0])
    each = np.array(
        [
            [
                naive_area(name, truth[own] == k, model[own, k].astype(float), weights[own])
                for k in range(size)
            ]
            for model, own in zip(scores, kept, strict=True)
        ]
    )
    options = {"sample_weight": case.weights, "ignore": -1, "nan_policy": "omit"}
    metric, held = getattr(fm, name), case.hold(truth.tolist())
    view = fm.from_scores(case.put(scores), class_axis=-1)
    close(on_host(metric(held, view, average=None, **options)), each, 1e-9)
    case.check_intervals(held, view, metric=partial(metric, average=None), expected=each, **options)
    macro = [own[np.unique(truth[rows])].mean() for own, rows in zip(each, kept, strict=True)]
    mixed = fm.bootstrap(
        held, view, metric=[name, "f1"], average="macro", n_resamples=12, rng=0, **options
    )
    check_interval(mixed[name], macro, "smoothed")
    if size == 2:
        single = case.put(scores[..., 1].copy())
        case.check_intervals(held, single, metric=metric, expected=each[:, 1], **options)


def tags(case):
    rng, labels = case.rng, case.pick(1, 3, 20)
    truth = rng.random((case.rows, labels)) < case.pick(0.05, 0.5)
    scores = (truth + rng.normal(size=truth.shape)).round(case.pick(0, 6))
    guess, metric = scores > 0.5, case.pick(fm.f1, fm.specificity, fm.markedness, fm.precision)
    put = (
        case.put
        if case.place == "cuda"
        else case.pick(np.asfortranarray, np.int64, sparse.csr_array)
    )
    given, options = (put(truth), put(guess)), {"sample_weight": case.weights, "multilabel": True}
    if metric is not fm.markedness:
        weights = None if case.weights is None else case.weights[:, None]
        each = metric(truth, guess, axis=0, sample_weight=weights)
        close(on_host(metric(*given, average=None, **options)), each, 1e-9)
    metric = partial(metric, average=case.pick("macro", "micro", "weighted", None))
    case.check_intervals(*given, metric=metric, expected=metric(truth, guess, **options), **options)
    tuned = fm.tune_thresholds(
        given[0], case.put(scores), metric="f1", n_resamples=2, rng=0, **options
    )
    reached = fm.f1(truth, tuned.predict(scores), average=None, **options)
    tunable = truth.any(0) & ~truth.all(0)
    best = np.fmax.reduce([fm.f1(truth, scores >= cut, average=None, **options) for cut in scores])
    close(np.array([tuned.score, reached])[:, tunable], [best[tunable]] * 2, 1e-9)


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.parametrize("kind", [ratings, areas, tags])
def test_fuzz(request, kind, shard, cupy):
    for seed in range(shard, request.config.getoption("--fuzz") // 4, SHARDS):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            try:
                kind(Case(seed))
            except Exception as error:
                error.add_note(f"{kind.__name__}(Case({seed}))")
                raise
