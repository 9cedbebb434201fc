"""Bootstrap and asymptotic intervals, against SciPy, statsmodels and a row-by-row bootstrap."""

import io
import json
import sys
from functools import partial

import numba
import numpy as np
import pytest
from scipy import stats

import fastmetrics as fm
from benchmarks import coverage, populations
from fastmetrics.backends.cpu import random_streams
from fastmetrics.backends.cpu.draw_kernels import binomials
from fastmetrics.inference import drawing, shared_rows
from fastmetrics.runtime import progress
from tests.support import close, need, outside_data, rows_of, skewed
from tests.test_known_answers import as_printed
from tests.test_metrics import SCALARS

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("method", ["percentile", "basic", "bca"])
@pytest.mark.parametrize("kind", ["plain", "weighted", "clusters", "strata"])
def test_textbook_methods_agree_with_scipy(method, kind):
    truth, guess = skewed(150, 3, accuracy=0.85)
    weights = np.random.default_rng(1).lognormal(0, 0.7, 150)
    data, options, paired = (truth, guess), {}, True

    def statistic(t, p, w=None, axis=-1):
        if kind == "clusters":
            t, p = (x.reshape(50, 3)[t].reshape(*t.shape[:-1], -1) for x in (truth, guess))
        if kind == "strata":
            by_class = [
                np.broadcast_to(
                    x, (*np.broadcast_shapes(t.shape[:-1], p.shape[:-1], w.shape[:-1]), x.shape[-1])
                )
                for x in (t, p, w)
            ]
            p, w = np.concatenate(by_class, axis=-1), None
            t = np.broadcast_to(np.repeat([0, 1, 2], [x.shape[-1] for x in by_class]), p.shape)
        return fm.cohen_kappa(t, p, sample_weight=w, axis=axis)

    if kind == "weighted":
        data, options = (*data, weights), {"sample_weight": weights}
    elif kind == "clusters":
        data, options = (np.arange(50),) * 2, {"clusters": np.arange(150) // 3}
    elif kind == "strata":
        data, options, paired = [guess[truth == c] for c in range(3)], {"stratify": True}, False
    expected = stats.bootstrap(
        data, statistic, paired=paired, method=method, n_resamples=40_000, rng=0
    )
    found = fm.bootstrap(
        truth, guess, metric="cohen_kappa", method=method, n_resamples=400_000, rng=0, **options
    )
    close([found.low, found.high], expected.confidence_interval, 0.05 * expected.standard_error)
    assert found.standard_error == pytest.approx(expected.standard_error, rel=0.02)


@pytest.mark.parametrize("n", [1, 2, 7, 19, 21, 64, 400, 10**4, 10**6, 2**31 + 5, 10**10])
@pytest.mark.parametrize("chance", [1e-9, 0.003, 0.2, 0.5, 0.93])
def test_binomial_sampler(n, chance):
    (draws,) = binomials(np.full((1, 400_000), n), np.array([float(chance)]), n, 0, np.array([0]))
    law = stats.binom(n, chance)
    edges = np.unique(law.ppf(np.r_[1e-4, 1e-3, np.linspace(0.01, 0.99, 60), 0.999, 0.9999]))
    expected = np.diff(np.r_[0, law.cdf(edges), 1]) * draws.size
    observed = np.bincount(np.searchsorted(edges, draws), minlength=expected.size)
    assert 0 <= draws.min() <= draws.max() <= n
    possible = expected > 1e-6
    assert not observed[~possible].any()
    misfit = ((observed - expected)[possible] ** 2 / expected[possible]).sum()
    assert misfit < stats.chi2.isf(1e-5, possible.sum())


@pytest.mark.parametrize("scale", [1, 30, 10**8])
def test_resampled_cells_are_multinomial(scale):
    counts = np.array([[40, 1, 0], [3, 25, 7], [2, 0, 11]]) * scale
    interval = fm.bootstrap(
        fm.ConfusionMatrix(counts), metric=lambda cm: cm.counts, n_resamples=50_000, rng=0
    )
    cells, n = interval.distribution.reshape(9, -1), counts.sum()
    assert (cells.sum(0) == n).all()
    share = counts.ravel() / n
    close(cells.mean(1) / n, share, 5 * 0.5 / (n * 50_000) ** 0.5)
    close(np.cov(cells) / n, np.diag(share) - np.outer(share, share), 0.005)


@pytest.mark.parametrize(
    ("classes", "models", "kind"),
    [(3, 3, "plain"), (5, 30, "plain"), (40, 14, "plain"), (40, 3, "weights"), (4, 4, "missing"),
     (4, 3, "clusters"), (4, 30, "strata"), (4, 3, "own truths"), (4, 30, "ignore")],
)  # fmt: skip
def test_paired_resamples_match_a_row_by_row_bootstrap(classes, models, kind):
    rows, resamples, rng = 1200, 3000, np.random.default_rng(2)
    truth, guess = skewed(rows, classes, models=models)
    guess[1] = np.where(rng.random(rows) < 0.8, guess[0], guess[1])
    picks, weights, options = rng.integers(0, rows, (resamples, rows)), np.ones(rows), {}
    if kind == "weights":
        weights = options["sample_weight"] = rng.lognormal(size=rows)
    elif kind == "missing":
        guess, options["nan_policy"] = (
            np.where(rng.random(guess.shape) < 0.3, np.nan, guess),
            "omit",
        )
    elif kind == "clusters":
        truth, guess = np.repeat(truth[:300], 4), np.repeat(guess[:, :300], 4, axis=1)
        picks, options["clusters"] = picks[:, :300], np.arange(rows) // 4
    elif kind == "strata":
        members = [np.flatnonzero(truth == label) for label in range(classes)]
        picks, options["stratify"] = (
            np.hstack([rng.choice(m, (resamples, m.size)) for m in members]),
            True,
        )
    elif kind == "own truths":
        truth, options["axis"] = np.stack([truth, truth, guess[0]]), -1
    elif kind == "ignore":
        options["ignore"] = 0
    interval = fm.bootstrap(
        truth, guess, metric="matthews_corrcoef", n_resamples=resamples, rng=0, **options
    )
    kept = {name: options[name] for name in ("nan_policy", "ignore") if name in options}
    naive = np.array([
        fm.matthews_corrcoef(t[picks], p[picks], sample_weight=weights[picks], axis=-1, **kept)
        for t, p in zip(np.broadcast_to(truth, guess.shape)[:3], guess[:3], strict=True)
    ])  # fmt: skip
    ours = interval.distribution[:3]
    close(ours.std(1) / naive.std(1), np.ones(3), 0.035)
    close(ours.mean(1), naive.mean(1), 0.1 * naive.std())
    close(np.corrcoef(ours), np.corrcoef(naive), 0.08)


@pytest.mark.parametrize(
    "options", [{}, {"sample_weight": RNG.random(900)}, {"clusters": RNG.integers(0, 90, 900)}]
)
@pytest.mark.parametrize("models", [None, 2, 25])
def test_groups_and_several_metrics(options, models):
    truth, guess = skewed(900, 20, models=models)
    metrics = {
        "each": partial(fm.recall, average=None),
        "mean": fm.balanced_accuracy,
        "qwk": "quadratic_weighted_kappa",
    }
    groups = np.arange(900) // 600
    run = partial(fm.bootstrap, metric=metrics, n_resamples=1500, rng=0)
    found = run(truth, guess, by=groups, **options)
    close(np.nanmean(found["each"].distribution, axis=-2), found["mean"].distribution)
    alone = run(truth[600:], guess[..., 600:], **{name: x[600:] for name, x in options.items()})
    close(found["qwk"].estimate[..., 1], alone["qwk"].estimate)
    close(
        found["qwk"].standard_error[..., 1] / alone["qwk"].standard_error,
        np.ones(guess.shape[:-1]),
        0.06,
    )
    only_margins = fm.bootstrap(
        truth, guess, metric=fm.balanced_accuracy, n_resamples=1500, rng=0, by=groups, **options
    )
    close(only_margins.distribution, found["mean"].distribution)


def test_strata_keep_the_class_sizes_and_ready_tables_are_independent():
    truth, guess = skewed(300, 4)
    sizes = fm.bootstrap(
        truth, guess, metric=lambda cm: cm.tp + cm.fn, stratify=True, n_resamples=50
    )
    assert (np.bincount(truth) == sizes.distribution.T).all()
    twice = fm.bootstrap(fm.confusion_matrix(truth, [guess, guess]), metric="accuracy", rng=0)
    assert abs(np.corrcoef(twice.distribution)[0, 1]) < 0.04


def test_known_cases():
    perfect = fm.bootstrap(*rows_of([[6, 0], [0, 6]]), metric="accuracy")
    close([perfect.low, perfect.high], stats.binomtest(12, 12).proportion_ci(method="wilson"))
    truth = np.arange(20) == 0
    rare = fm.bootstrap(truth, truth, metric="informedness", method="percentile", rng=0)
    assert rare.n_undefined / 9999 == pytest.approx(0.358, abs=0.015)
    assert rare.n_undefined == np.isnan(rare.distribution).sum()
    with pytest.warns(fm.UndefinedMetricWarning) as caught:
        undefined = fm.bootstrap([1, 1], [1, 0], metric=["informedness", "markedness"])
    assert len(caught) == 1
    assert np.isnan(undefined["markedness"].low)


@pytest.mark.filterwarnings("ignore::fastmetrics.UndefinedMetricWarning")
@pytest.mark.parametrize(
    "table",
    [
        [[9, 0], [0, 1]],
        [[9, 0], [3, 0]],
        [[0, 4], [4, 0]],
        [[3, 1], [0, 0]],
        [[1, 0], [0, 1]],
        [[5, 1, 0], [0, 2, 0], [1, 0, 0]],
    ],
)
def test_the_default_holds_the_estimate_has_width_and_stays_in_range(table):
    cm = fm.ConfusionMatrix(table)
    for metric in SCALARS:
        interval = fm.bootstrap(cm, metric=metric, n_resamples=99, rng=0)
        own = fm.bootstrap(cm, metric=lambda cm, metric=metric: metric(cm), n_resamples=99, rng=0)
        for found in (interval, own) if not np.isnan(interval.estimate) else ():
            assert -1 - 1e-12 <= found.low <= found.estimate <= found.high <= 1 + 1e-12
            assert found.low < found.high


def test_an_interval_ignores_other_models_and_unused_labels():
    truth, guess = skewed(60, 3)
    run = partial(fm.bootstrap, metric="markedness", n_resamples=50_000, rng=0)
    alone, padded, beside = (
        run(truth, guess),
        run(truth, guess, labels=range(-20, 20)),
        run(truth, [guess, guess + 7]),
    )
    close([padded.low, padded.high], [alone.low, alone.high])
    close([beside.low[0], beside.high[0]], [alone.low, alone.high], 0.005)


@pytest.mark.parametrize(
    ("name", "widest"),
    [
        ("10 positives, informedness", 1.35), ("40 rows", 1.4), ("100 classes of 5, macro", 1.6),
        ("100 classes of 10, each recall", 1.2), ("stratified, 100 classes of 5", 1.5),
        ("100 clusters of 10", 1.3), ("30 clusters of 300", 1.25), ("plentiful, kappa", 1.1),
        ("20 clusters of 100, a few", 1.3), ("20 clusters of 100, 97% right, correlation 0.3", 1.3),
        ("5 grades, 200 close rows, quad", 1.6), ("5 grades, 200 close rows, 1% wild", 1.3),
    ],
)  # fmt: skip
def test_the_default_covers_and_is_not_too_wide(name, widest):
    population = next(own for own in populations.POPULATIONS if own.name.startswith(name))
    study = coverage.study(population, 150, ["smoothed"], 399)
    covered, width = study["smoothed"]
    assert covered >= 0.9
    assert width < widest


def test_the_default_covers_with_five_clusters():
    cells = populations.binary(0.3, 0.85, 0.9)
    few = populations.Population(
        "", fm.accuracy, cells, 2000, partial(populations.draw_clusters, 400, 0)
    )
    assert coverage.study(few, 400, ["smoothed"], 399)["smoothed"][0] >= 0.94


@pytest.mark.parametrize(("right", "rows"), [(5, 10), (21, 30), (1700, 2000)])
def test_the_default_is_the_documented_formula(right, rows):
    table = fm.ConfusionMatrix([[right - 1, rows - right], [0, 1]])
    found = fm.bootstrap(table, metric="accuracy", rng=0)
    z, estimate, mean = stats.norm.ppf(0.975), right / rows, found.distribution.mean()
    stretch = stats.t.ppf(0.975, rows - 1) / z * (rows / (rows - 1)) ** 0.5
    spread = abs(np.quantile(found.distribution, [0.025, 0.975]) - mean) * stretch
    reach = abs(np.array([right, right + z * z]) / (rows + z * z) - estimate)
    drift = np.maximum(*np.outer([2, -1], [mean - estimate, estimate - mean]))
    ends = estimate + np.array([-1, 1]) * (drift + np.hypot(spread, reach))
    close([found.low, found.high], ends, 1e-5)


@pytest.mark.parametrize("options", [{}, {"sample_weight": RNG.random(5000)}])
def test_one_seed_gives_one_result(monkeypatch, options):
    run = partial(
        fm.bootstrap, *skewed(5000, 6, models=30), metric="cohen_kappa", n_resamples=333, **options
    )
    expected = run(rng=5).distribution
    assert not np.array_equal(expected, run(rng=6).distribution)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(drawing, "WORKING_BYTES", 200_000)
    assert np.array_equal(expected, run(rng=np.random.default_rng(5)).distribution)


def test_published_standard_errors():
    close(
        fm.asymptotic_interval(
            fm.ConfusionMatrix([[45, 2], [2, 1]]), metric="cohen_kappa"
        ).standard_error,
        0.258277,
        5e-7,
    )
    checked = 0
    for entry in json.loads(outside_data("published.json").read_text()):
        for name, printed in entry["published"].items():
            *_, costs, part = [None, *name.split("_")]
            if part in ("se", "lo", "hi"):
                metric = partial(fm.cohen_kappa, weights=None if costs == "kappa" else costs)
                found = fm.asymptotic_interval(fm.ConfusionMatrix(entry["table"]), metric=metric)
                as_printed(
                    {"se": found.standard_error, "lo": found.low, "hi": found.high}[part], printed
                )
                checked += 1
    assert checked == 16


@pytest.mark.parametrize("costs", [None, "linear", "quadratic"])
def test_standard_errors_match_statsmodels(costs):
    cohens_kappa = need("statsmodels.stats.inter_rater").cohens_kappa
    cm = fm.confusion_matrix(*skewed(400, 5))
    found = fm.asymptotic_interval(cm, metric=partial(fm.cohen_kappa, weights=costs))
    close(found.standard_error, cohens_kappa(cm.counts, wt=costs).std_kappa)


@pytest.mark.parametrize("weights", [None, RNG.lognormal(size=500) * 1e5])
def test_formula_derivatives_match_finite_differences(weights):
    truth, models = skewed(500, 4, models=2)
    costs = np.random.default_rng(0).random((4, 4)) * (1 - np.eye(4))
    extra = [
        partial(fm.markedness, average=None),
        partial(fm.cohen_kappa, weights=costs),
        partial(fm.scott_pi, weights="linear"),
    ]
    run = partial(
        fm.asymptotic_interval, truth, models, sample_weight=weights, by=np.arange(500) % 2
    )
    for metric in [*SCALARS, *extra]:
        close(
            run(metric=metric).standard_error,
            run(metric=lambda cm, m=metric: m(cm)).standard_error,
            1e-7,
        )
    resampled = fm.bootstrap(
        truth > 0, models > 0, metric="f1", sample_weight=weights, method="percentile", rng=0
    )
    formula = fm.asymptotic_interval(truth > 0, models > 0, metric="f1", sample_weight=weights)
    close(formula.standard_error / resampled.standard_error, [1, 1], 0.03)


def test_intervals_at_a_million_classes():
    truth = np.arange(2_000_000) // 2
    cm = fm.confusion_matrix(
        truth, np.where(np.random.default_rng(0).random(truth.size) < 0.8, truth, truth[::-1])
    )
    error = fm.asymptotic_interval(cm, metric="cohen_kappa").standard_error
    assert error == pytest.approx((0.16 / truth.size) ** 0.5, rel=0.01)
    resampled = fm.bootstrap(cm, metric="cohen_kappa", n_resamples=12, rng=0)
    assert 0.4 < resampled.standard_error / error < 1.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_resamples": 0}, "n_resamples"),
        ({"n_resamples": 10.5}, "n_resamples"),
        ({"n_resamples": 10**10}, "limit"),
        ({"confidence_level": 95}, "confidence_level"),
        ({"method": "normal"}, "method"),
        ({"metric": "brier"}, "unknown"),
        ({"metric": 3}, "metric must be"),
        ({"metric": ["f1", fm.f1]}, "distinct names"),
        ({"stratify": [0, 1]}, "stratify"),
        ({"rng": "seed"}, "rng"),
    ],
)
def test_bad_options_are_refused_before_the_data_is_read(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fm.bootstrap(object(), object(), **{"metric": "f1"} | options)


def test_a_users_metric_sees_one_read_only_batch_axis():
    def recall(cm):
        assert not cm.counts.flags.writeable
        return cm.counts[:, 1, 1] / cm.counts[:, 1].sum(axis=1)

    found = fm.bootstrap(*skewed(200, 2, models=2), metric=[recall, "f1"], rng=0)["recall"]
    expected = fm.bootstrap(*skewed(200, 2, models=2), metric="recall", rng=0)
    close([found.low, found.high], [expected.low, expected.high])


@pytest.mark.parametrize(
    "interval", [fm.bootstrap, partial(fm.bootstrap, method="bca"), fm.asymptotic_interval]
)
def test_no_rows_left_under_a_metric_that_is_still_defined(interval):
    found = interval([7], [7], ignore=7, metric=lambda cm: cm.n)
    close([found.estimate, found.low, found.high], [0, np.nan, np.nan])


def test_what_cannot_be_resampled():
    with pytest.raises(ValueError, match="sums of weights"):
        fm.bootstrap(fm.ConfusionMatrix([[1.5, 1], [1, 2]]), metric="f1")
    with pytest.raises(ValueError, match="single cluster"):
        fm.bootstrap([0, 1], [0, 1], metric="f1", clusters=["a", "a"])
    with pytest.raises(ValueError, match="span several"):
        fm.bootstrap([0, 1, 1], [0, 1, 1], metric="f1", clusters=[0, 0, 1], stratify=True)
    with pytest.raises(ValueError, match="number for each table"):
        fm.bootstrap([0, 1], [0, 1], metric=lambda cm: cm.tp.sum())


@pytest.mark.parametrize(("terminal", "wanted"), [(True, True), (True, False), (False, True)])
def test_progress_shows_only_on_a_terminal(monkeypatch, terminal, wanted):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    run = partial(fm.bootstrap, [0, 1], [0, 1], metric="f1", progress=wanted)
    monkeypatch.setattr(progress, "DELAY", 600)
    run()
    assert not stream.getvalue()
    monkeypatch.setattr(progress, "DELAY", 0)
    run()
    assert ("resampling" in stream.getvalue()) == (terminal and wanted)


@numba.njit
def shortcuts(n, p, count):
    """Return each candidate, its height, and whether the shortcut passed it or failed it."""
    out = np.empty((count, 4))
    for number in range(count):
        state = random_streams.stream(n, number, 0)
        k, passes, fails = random_streams._settle(state, n, p)
        out[number] = k, random_streams._candidate(state, n, p)[1], 1.0 * passes, 1.0 * fails
    return out.T


@pytest.mark.parametrize("n", [20, 33, 100, 999, 20_000, 10**7])
def test_the_samplers_shortcut_agrees_with_the_true_masses(n):
    for p in np.geomspace(10 / n, 0.5, 12):
        k, height, passes, fails = shortcuts(n, p, 20_000)
        law = stats.binom(n, p)
        room = law.logpmf(k) - law.logpmf(int((n + 1) * p)) - np.log(height)
        assert (room[passes == 1] > -1e-6).all()
        assert (room[fails == 1] < 1e-6).all()
        assert (passes + fails).mean() > 0.4


@pytest.mark.parametrize("dtype", ["f8", "f4", ">f8", "u1"])
@pytest.mark.parametrize("models", [None, 2])
def test_rows_of_equal_weight_are_pooled_and_spread_as_rows_do(backend, monkeypatch, dtype, models):
    truth, guess = skewed(40_000, 3, models=models)
    weights = np.array([0, 1, 9], dtype)[np.where(truth == 2, 2, np.arange(40_000) % 2)]
    weights[12_345] = 100  # too rare for a sample to show
    units, assemble = [], shared_rows.assemble
    monkeypatch.setattr(shared_rows, "assemble", lambda *x: units.append(x[0]) or assemble(*x))
    given = backend.put(truth), backend.put(guess)
    options = {"metric": "cohen_kappa", "sample_weight": weights}
    pooled = fm.bootstrap(*given, method="percentile", n_resamples=3000, rng=0, **options)
    assert units[0].source.size < 1000
    expected = fm.asymptotic_interval(truth, guess, **options)
    drawn = backend.get(pooled.distribution)
    close(drawn.mean(-1), expected.estimate, 5e-4)
    close(drawn.std(-1) / expected.standard_error, np.ones(drawn.shape[:-1]), 0.03)
