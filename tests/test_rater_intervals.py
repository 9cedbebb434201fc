"""Intervals on the ratings of many raters."""

from functools import partial

import numpy as np
import pytest

import fastmetrics as fm
from tests.support import close, need, rated

METRICS = {
    "fleiss": fm.fleiss_kappa,
    "conger": partial(fm.conger_kappa, weights="quadratic"),
    "gwet": partial(fm.gwet_ac, weights="linear"),
    "ordinal": partial(fm.krippendorff_alpha, level="ordinal"),
    "interval": partial(fm.krippendorff_alpha, level="interval"),
    "ratio": partial(fm.krippendorff_alpha, level="ratio"),
}
bootstrap = partial(fm.bootstrap, n_resamples=999, rng=0)


@pytest.mark.parametrize("classes", [3, 50])
def test_each_resample_is_a_draw_of_whole_clusters(backend, classes):
    """Of two clusters, a resample holds both, or either one twice."""
    table, cluster = rated(600, 3, classes), np.arange(600) % 2
    options = {"labels": range(classes)}
    found = fm.bootstrap(
        backend.put(table), metric=METRICS, clusters=cluster, n_resamples=40, rng=0, **options
    )
    for name, metric in METRICS.items():
        twice = [metric(table[cluster == own].repeat(2, axis=0), **options) for own in (0, 1)]
        possible = np.array([*twice, metric(table, **options)])
        gaps = abs(backend.get(found[name].distribution)[:, None] - possible)
        assert gaps.min(1).max() < 1e-11
        assert set(gaps.argmin(1)) == {0, 1, 2}


def test_both_back_ends_draw_the_same_items(cupy):
    table, site = rated(700, 3, 4), np.arange(700) % 2
    options = {"metric": METRICS, "by": site, "n_resamples": 20, "rng": 0}
    on_host, on_gpu = fm.bootstrap(table, **options), fm.bootstrap(cupy.asarray(table), **options)
    for name in METRICS:
        close(on_gpu[name].distribution.get(), on_host[name].distribution, 1e-10)
        close(on_gpu[name].low.get(), on_host[name].low, 1e-10)


@pytest.mark.parametrize("name", METRICS)
def test_the_bootstrap_and_the_formula_agree_with_the_jackknife(name):
    table, metric = rated(300, 4, 4, missing=0.1), METRICS[name]
    left_out = [metric(np.delete(table, item, axis=0)) for item in range(300)]
    error = np.std(left_out) * 299**0.5
    assert fm.asymptotic_interval(table, metric=metric).standard_error == pytest.approx(
        error, rel=0.03
    )
    for method in ("percentile", "bca"):
        interval = bootstrap(table, metric=metric, method=method)
        assert interval.high - interval.low == pytest.approx(3.92 * error, rel=0.12)


def test_groups_are_scored_and_drawn_apart():
    table, site = rated(400, 3, 3), np.where(np.arange(400) < 100, "south", "north")
    table[:100] = rated(100, 3, 3, accuracy=0.2)
    by_site = fm.asymptotic_interval(table, metric=METRICS, by=site)
    drawn = bootstrap(table, metric=METRICS, by=site)
    for name, metric in METRICS.items():
        close(by_site[name]["south"].low, fm.asymptotic_interval(table[:100], metric=metric).low)
        alone = bootstrap(table[:100], metric=metric)
        assert drawn[name]["south"].low == pytest.approx(alone.low, abs=0.03)
    for method in ("smoothed", "asymptotic"):
        board = fm.compare_groups(
            fm.Ratings(table), by=site, metric="gwet_ac", method=method, rng=0
        )
        assert (board.best, board.could_be_best.tolist()) == ("north", [True, False])


def test_repeating_items_within_clusters_adds_no_certainty():
    table = rated(150, 3, 3)
    once = bootstrap(table, metric="fleiss_kappa", method="percentile")
    clusters = np.arange(150).repeat(5)
    repeated = bootstrap(
        table.repeat(5, axis=0), metric="fleiss_kappa", method="percentile", clusters=clusters
    )
    assert repeated.standard_error == pytest.approx(once.standard_error, rel=0.1)


@pytest.mark.parametrize("name", METRICS)
def test_perfect_agreement_on_few_items_leaves_doubt(name):
    def low(items):
        return bootstrap(np.tile([[1, 1, 1], [2, 2, 2]], (items // 2, 1)), metric=METRICS[name]).low

    assert 0.7 < low(30) < 0.9 < 0.99 < low(3000) < 1


def test_the_default_covers_with_few_items_a_rare_class_and_many_gaps():
    def draw(items, seed):
        rng = np.random.default_rng(seed)
        table = 1.0 * ((rng.random((items, 1)) < 0.1) ^ (rng.random((items, 4)) < 0.02))
        return np.where(rng.random(table.shape) < 0.5, np.nan, table)

    metrics = ["krippendorff_alpha", "gwet_ac"]
    truth = [getattr(fm, name)(draw(10**6, 10**6)) for name in metrics]
    with pytest.warns(fm.UndefinedMetricWarning):
        found = [
            fm.bootstrap(draw(30, seed), metric=metrics, labels=[0, 1], n_resamples=299, rng=seed)
            for seed in range(120)
        ]
    for name, value in zip(metrics, truth, strict=True):
        defined = [own[name] for own in found if not np.isnan(own[name].estimate)]
        assert np.mean([own.low <= value <= own.high for own in defined]) >= 0.93


def test_values_per_item_in_every_form():
    pandas = need("pandas")
    wide = pandas.DataFrame(rated(60, 3, 3), index=[f"q{n}" for n in range(60)]).rename_axis("item")
    site = pandas.Series(np.arange(60) // 20, wide.index)
    long = wide.reset_index().melt("item").assign(site=lambda own: own["item"].map(site))
    ratings = fm.Ratings.from_long(long["item"], long["variable"], long["value"])
    by_site = partial(fm.asymptotic_interval, metric="fleiss_kappa")
    expected = by_site(wide, by=site).low
    for by in (site, site.to_dict(), long["site"], site[ratings.items].tolist()):
        close(by_site(ratings, by=by).low, expected)
    for given, by, message in [
        (wide, site[::-1], "different orders"),
        (ratings, long.sample(frac=1, random_state=0).drop_duplicates("item")["site"], "unclear"),
        (ratings, long["variable"], "differs among the rows"),
        (ratings, [0, 1], "60 items"),
        (wide, site.where(site > 0), "missing value"),
    ]:
        with pytest.raises(ValueError, match=message):
            by_site(given, by=by)
    close(by_site(wide, by=site.where(site > 0), nan_policy="omit").low, expected[1:])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stratify": True}, "true classes"),
        ({"clusters": [0] * 20}, "single cluster"),
        ({"sample_weight": np.arange(20)}, "looks like counts"),
        ({"axis": 0}, "axis does not apply"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bootstrap(rated(20, 3, 3), metric="fleiss_kappa", **options)
