"""Score intervals, ratios and possible ends; and how intervals are picked, gathered and shown."""

import json
from functools import partial

import numpy as np
import pytest
from scipy import optimize, stats

import fastmetrics as fm
from benchmarks.populations import likelihood_ratio
from tests.support import close, skewed

score_interval = partial(fm.asymptotic_interval, method="score")


def ends(interval):
    return np.array([interval.low, interval.high])


@pytest.mark.parametrize(("right", "rows"), [(0, 7), (1, 9), (18, 20), (20, 20), (4321, 10**6)])
@pytest.mark.parametrize("level", [0.95, 0.8])
def test_the_score_interval_of_a_proportion_is_wilsons(right, rows, level):
    wanted = stats.binomtest(right, rows).proportion_ci(level, "wilson")
    cm = fm.ConfusionMatrix([[30, 4], [rows - right, right]])
    for metric in ("recall", lambda cm: fm.recall(cm)):
        close(ends(score_interval(cm, metric=metric, confidence_level=level)), wanted, 1e-6)
    each = score_interval(cm, metric="recall", average=None, confidence_level=level)
    close(ends(each[1]), wanted, 1e-6)
    cm = fm.ConfusionMatrix([[right, rows - right], [0, 0]])
    close(ends(score_interval(cm, metric="accuracy", confidence_level=level)), wanted, 1e-6)


def koopman(x, m, y, n):
    def excess(log_ratio):
        ratio = np.exp(log_ratio)
        b = ratio * (m + y) + x + n
        p = (b - np.sqrt(b * b - 4 * ratio * (m + n) * (x + y))) / (2 * (m + n))
        return sum(
            (k - size * q) ** 2 / (size * q * (1 - q))
            for k, size, q in ((x, m, p), (y, n, p / ratio))
        ) - stats.chi2.ppf(0.95, 1)

    centre = np.log(x / m / (max(y, 1e-3) / n))
    high = np.exp(optimize.brentq(excess, centre, centre + 8)) if y else np.inf
    return np.exp(optimize.brentq(excess, centre - 14, centre)), high


@pytest.mark.parametrize(
    "counts", [(36, 40, 16, 80), (45, 50, 4, 100), (9, 10, 0, 30), (3, 500, 1, 9)]
)
def test_that_of_a_likelihood_ratio_is_koopmans(counts):
    x, m, y, n = counts
    found = score_interval(fm.ConfusionMatrix([[n - y, y], [m - x, x]]), metric=likelihood_ratio)
    close(ends(found), koopman(*counts), 1e-4)


def test_score_intervals_of_a_batch_approach_the_delta_methods(backend):
    given = [backend.put(x) for x in skewed(40_000, 4, models=2)]
    metrics = ["kappa", "qwk", "mcc"]
    delta, score = (
        fm.asymptotic_interval(*given, metric=metrics, method=m) for m in ("delta", "score")
    )
    close(*(own.to_frame()[["low", "high"]] for own in (delta, score)), 2e-4)
    with pytest.raises(ValueError, match="not weights"):
        score_interval(*given, metric="kappa", sample_weight=np.linspace(0, 1, 40_000))


@pytest.mark.parametrize("metric", [fm.cohen_kappa, fm.quadratic_weighted_kappa])
def test_each_end_is_where_pearsons_test_starts_to_reject(metric):
    counts = np.array([[20, 4, 1], [3, 12, 5], [1, 2, 9]])

    def as_table(logits):
        return np.exp(logits).reshape(3, 3) / np.exp(logits).sum() * counts.sum()

    for end in ends(score_interval(fm.ConfusionMatrix(counts), metric=metric)):
        at_end = optimize.NonlinearConstraint(
            lambda logits: metric(fm.ConfusionMatrix(as_table(logits), range(3))), end, end
        )
        likeliest = optimize.minimize(
            lambda logits: -(counts * np.log(as_table(logits))).sum(), np.log(counts).ravel(),
            method="SLSQP", constraints=at_end, tol=1e-12,
        )  # fmt: skip
        pearson = stats.chisquare(counts.ravel(), as_table(likeliest.x).ravel()).statistic
        close(pearson, stats.chi2.ppf(0.95, 1), 1e-3)


def test_a_perfect_kappa_has_a_score_interval():
    interval = score_interval(fm.ConfusionMatrix([[10, 0], [0, 10]]), metric="kappa")
    assert 0.6 < interval.low < 0.72
    assert interval.high == 1


@pytest.mark.parametrize("metric", ["recall", lambda cm: fm.recall(cm)])
def test_ends_stay_possible(metric):
    for found, missed in ((18, 2), (2, 18)):
        interval = fm.bootstrap(
            fm.ConfusionMatrix([[50, 5], [missed, found]]), metric=metric, rng=0
        )
        assert 0.0024 < interval.low < interval.high < 0.9976


@pytest.mark.parametrize(
    "metric", [likelihood_ratio, fm.make_metric(likelihood_ratio, bounds=(0, np.inf))]
)
def test_your_own_ratio(metric):
    interval = fm.bootstrap(fm.ConfusionMatrix([[96, 4], [5, 45]]), metric=metric, rng=0)
    close(ends(interval), [9.2, 97], 0.1)
    assert interval.n_undefined == 0
    perfect = fm.bootstrap(fm.ConfusionMatrix([[50, 0], [0, 50]]), metric=metric, rng=0)
    assert 5 < perfect.low < perfect.estimate == perfect.high == np.inf
    assert json.loads(json.dumps(perfect.to_dict(), allow_nan=False))["high"] == "Infinity"
    assert perfect.plot().get_xlabel().startswith("likelihood_ratio")
    assert fm.bootstrap(fm.ConfusionMatrix([[5, 1], [1, 5]]), metric=metric, method="bca").low > 0
    cuts = fm.tune_thresholds([0, 1, 1], [1, 2, 3], metric=metric)
    assert fm.Thresholds.from_dict(json.loads(json.dumps(cuts.to_dict(), allow_nan=False))) == cuts
    by_logs = fm.asymptotic_interval(fm.ConfusionMatrix([[96, 4], [5, 45]]), metric=metric)
    error = np.sqrt(1 / 45 - 1 / 50 + 1 / 4 - 1 / 100)
    close(ends(by_logs), 22.5 * np.exp(error * np.array(stats.norm.interval(0.95))), 1e-6)


def test_a_large_or_counting_metric_is_no_ratio():
    cm = fm.ConfusionMatrix([[900, 100], [50, 450]])
    plain = fm.bootstrap(cm, metric="accuracy", rng=0)
    close(
        ends(fm.bootstrap(cm, metric=lambda cm: 1e7 * fm.accuracy(cm), rng=0)),
        1e7 * ends(plain),
        1e-6,
    )
    errors = fm.bootstrap(cm, metric=lambda cm: cm.fn.sum(-1), rng=0)
    close(ends(errors), 1500 * (1 - ends(plain)[::-1]), 0.01)


def test_a_macro_average_names_the_classes_that_it_lacks():
    truth, guess = ["cat", "dog", "cat", "dog"], ["cat", "emu", "cat", "dog"]
    options = {"labels": ["cat", "dog", "emu", "yak"], "average": "macro", "metric": "f1"}
    for function in (fm.bootstrap, fm.asymptotic_interval):
        interval = function(truth, guess, **options)
        assert (
            interval.absent_classes.tolist()
            == interval.to_dict()["absent_classes"]
            == ["emu", "yak"]
        )
        assert "no true rows: emu, yak." in repr(interval)
    assert "emu, yak" in repr(fm.compare(truth, [guess, truth], **options))
    assert not fm.bootstrap(truth, guess, metric="accuracy").absent_classes.size
    grouped = fm.bootstrap(truth, truth, metric="f1", average="macro", by=list("xyyy"))
    assert [grouped[name].absent_classes.tolist() for name in "xy"] == [["dog"], []]


@pytest.mark.parametrize(
    "function", [partial(fm.bootstrap, n_resamples=30), fm.asymptotic_interval]
)
def test_an_interval_is_indexed_like_its_table(backend, function):
    names, (truth, models) = np.array(["cat", "dog", "emu"]), skewed(400, 3, models=2)
    site = np.array(["north", "south"] * 200)
    given = backend.put(truth), {"tree": backend.put(models[0]), "forest": backend.put(models[1])}
    interval, cm = function(*given, metric="kappa", by=site), fm.confusion_matrix(*given, by=site)
    for key in ["forest", "north", ("forest", "north"), (..., -1), ([1, 0], slice(1)), 0]:
        picked = interval[key]
        close(picked.to_dict()["estimate"], backend.get(fm.cohen_kappa(cm[key])))
        assert picked.distribution.shape == (*cm[key].shape[:-2], interval.distribution.shape[-1])
        assert picked.to_dict()["groups"] == (
            None if cm[key].groups is None else cm[key].groups.tolist()
        )
    assert np.array_equal(
        backend.get(interval["forest", "north"].distribution),
        backend.get(interval.distribution)[1, 0],
    )
    each = function(names[truth], {"tree": names[models[0]]}, metric="recall", average=None)
    assert each["tree"].to_frame().label.tolist() == names.tolist()
    assert each["tree", "dog"].low == each["tree"]["dog"].low == each.low[0, 1]
    with pytest.raises(KeyError, match="yak"):
        each["tree", "yak"]


def test_formatting():
    cm = fm.ConfusionMatrix([[45, 5], [20, 30]], ["no", "yes"])
    interval = score_interval(cm, metric="accuracy")
    assert f"{interval:.2f}" == "0.75 [0.66, 0.82]"
    assert f"{interval}" == str(interval)
    each = score_interval(cm, metric="recall", average=None)
    assert f"{each:.0%}" == "no: 90% [79%, 96%]\nyes: 60% [46%, 72%]"


def test_several_metrics_print_as_one_table():
    truth, models = skewed(300, 2, models=2)
    metrics = {"<b>": "kappa", "recall": partial(fm.recall, average=None)}
    intervals = fm.bootstrap(truth, models, metric=metrics, n_resamples=50)
    assert isinstance(intervals, dict)
    frame = intervals.to_frame()
    assert list(frame) == ["model", "label", "metric", "estimate", "low", "high"]
    assert frame.metric.tolist() == ["<b>"] * 2 + ["recall"] * 4
    assert len(intervals.to_frame("polars")) == len(intervals.plot().get_yticklabels()) == 6
    assert repr(intervals).count("estimate") == intervals._repr_html_().count("<table") == 1
    assert "<b>" not in intervals._repr_html_()
    assert json.loads(json.dumps(intervals.to_dict()))["recall"] == intervals["recall"].to_dict()
