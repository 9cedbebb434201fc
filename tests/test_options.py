"""Metrics by their usual names, with options passed on; several groupings; cells and pooling."""

import pickle
from decimal import Decimal
from functools import partial

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.integrations import lightgbm_metric, xgboost_metric
from tests.support import close, need, skewed


@pytest.mark.parametrize(
    ("name", "function"),
    {
        "sensitivity": fm.recall, "ppv": fm.precision, "npv": fm.negative_predictive_value,
        "youden": fm.informedness, "kappa": fm.cohen_kappa, "qwk": fm.quadratic_weighted_kappa,
        "mcc": fm.matthews_corrcoef, "iou": fm.jaccard, "dice": fm.f1,
    }.items(),
)  # fmt: skip
def test_usual_names(name, function):
    data = skewed(200, 4 if name in ("kappa", "qwk", "mcc") else 2)
    interval = fm.asymptotic_interval(*data, metric=name)
    assert (interval.metric, interval.estimate) == (name, function(*data))


@pytest.mark.parametrize("function", [partial(fm.bootstrap, n_resamples=9), fm.asymptotic_interval])
def test_each_option_goes_to_the_metrics_that_take_it(function):
    data = skewed(200, 4)
    metrics = ["f1", "kappa", "accuracy", partial(fm.recall, average="micro")]
    found = function(*data, metric=metrics, average="macro", weights="linear")
    wanted = (
        fm.f1(*data, average="macro"),
        fm.cohen_kappa(*data, weights="linear"),
        fm.accuracy(*data),
    )
    close([interval.estimate for interval in found.values()], [*wanted, wanted[-1]])
    with pytest.raises(TypeError, match="takes average="):
        function(*data, metric=metrics[1:], average="macro")
    with pytest.raises(TypeError, match="unexpected keyword argument 'n_resample'"):
        function(*data, metric="kappa", n_resample=5)


def test_thresholds_take_options():
    truth, guess = skewed(200, 4)
    found = fm.tune_thresholds(
        truth, guess + np.arange(200) / 300, metric="kappa", weights="linear"
    )
    predicted = found.predict(guess + np.arange(200) / 300)
    close(found.score, fm.cohen_kappa(truth, predicted, weights="linear"))


def cost(cm):
    return (5 * cm.fn[..., 1] + cm.fp[..., 1]) / cm.n


def test_everything_follows_a_metrics_direction():
    metric = pickle.loads(pickle.dumps(fm.make_metric(cost, name="loss", greater_is_better=False)))
    rng = np.random.default_rng(0)
    scores = rng.random(300)
    truth = rng.random(300) < scores
    costs = [cost(fm.confusion_matrix(truth, scores >= cut)) for cut in scores]
    close(fm.tune_thresholds(truth, scores, metric=metric).score, min(costs))
    board = fm.compare(truth, {"high": scores > 0.9, "low": scores > 0.2}, metric=metric, rng=0)
    assert (board.best, board.metric, board.could_be_best.tolist()) == (
        "low",
        "loss",
        [True, False],
    )
    at_half = metric(fm.confusion_matrix(truth, scores > 0.5))
    assert lightgbm_metric(metric)(truth, scores) == ("loss", at_half, False)
    assert xgboost_metric(metric)(truth, scores) == at_half


def test_bounds_hold_an_interval():
    cm, metric = fm.ConfusionMatrix([[9, 1], [0, 3]]), fm.make_metric(cost, bounds=(0.05, 5))
    assert fm.asymptotic_interval(cm, metric=metric).low == 0.05
    for bounds in [(1, 0), (0,), (0, None), (0, np.nan)]:
        with pytest.raises(ValueError, match="bounds"):
            fm.make_metric(cost, bounds=bounds)


def groupings(rows=600):
    rng = np.random.default_rng(0)
    return {
        "site": rng.choice(["north", "south"], rows),
        "year": rng.integers(2020, 2023, rows),
        "ill": rng.random(rows) < 0.5,
    }


@pytest.mark.parametrize("holder", ["dict", "pandas", "polars", "pyarrow", "dask", "dask columns"])
def test_by_takes_several_columns(holder):
    columns, (truth, guess) = groupings(), skewed(600, 3)

    def lazy():
        return need("dask.dataframe").from_pandas(need("pandas").DataFrame(columns), npartitions=3)

    by = {
        "dict": lambda: columns,
        "pandas": lambda: need("pandas").DataFrame(columns).astype({"site": "category"}),
        "polars": lambda: need("polars").DataFrame(columns),
        "pyarrow": lambda: need("pyarrow").table(columns),
        "dask": lazy,
        "dask columns": lambda: columns | {"year": lazy()["year"]},
    }[holder]()
    tuples = np.fromiter(zip(*(own.tolist() for own in columns.values()), strict=True), object)
    cm = fm.confusion_matrix(truth, guess, by=by)
    assert (
        cm
        == fm.confusion_matrix(truth, guess, by=tuples)
        == fm.ConfusionMatrix.from_dict(cm.to_dict())
    )
    assert repr(cm.groups[-1]) == "('south', 2022, True)"
    chosen = [own == ("south", 2021, False) for own in tuples]
    assert cm["south", 2021, False] == fm.confusion_matrix(truth[chosen], guess[chosen])
    assert len(cm.to_frame("polars")) == len(cm.to_frame())


@pytest.mark.parametrize("sizes", [(3, 4), (50, 60), (5000, 3), (3000, 3000)])
def test_several_numeric_columns_with_gaps(backend, sizes):
    rng, (truth, guess) = np.random.default_rng(0), skewed(4000, 2)
    first, second = rng.integers(-5, sizes[0], 4000), rng.integers(0, sizes[1], 4000) / 2
    second[::9] = np.nan
    by, kept = {"a": backend.put(first), "b": backend.put(second)}, ~np.isnan(second)
    tuples = np.fromiter(zip(first[kept].tolist(), second[kept].tolist(), strict=True), object)
    found = fm.confusion_matrix(truth, {"m": guess}, by=by, nan_policy="omit")
    assert found == fm.confusion_matrix(truth[kept], {"m": guess[kept]}, by=tuples)
    assert found["m", tuples[0]] == found[0, found.groups.tolist().index(tuples[0])]
    with pytest.raises(ValueError, match="by has a missing value"):
        fm.confusion_matrix(truth, guess, by=by)


def test_boards_and_intervals_of_tuple_groups():
    by, (truth, models) = groupings(), skewed(600, 2, models=2)
    del by["ill"]
    group = "north", 2021
    interval = fm.bootstrap(truth, models[0], metric="accuracy", by=by, n_resamples=50)
    board = fm.compare_groups(
        truth, models[0], metric="accuracy", by=by, baseline=group, n_resamples=50
    )
    boards = fm.compare(truth, models, metric="accuracy", by=by, n_resamples=50)
    assert interval[group].estimate == board[group].estimate == boards[group][0].estimate
    assert "Differences are from north, 2021" in repr(board)
    assert len(boards.to_frame()) == 12


def test_from_cells():
    pd, (truth, guess) = need("pandas"), skewed(5000, 3)
    rows = pd.DataFrame({"true": truth, "predicted": guess, "day": np.arange(5000) % 4})
    cells = rows.value_counts().reset_index()
    cm = fm.ConfusionMatrix.from_cells(cells.true, cells.predicted, cells["count"])
    assert cm == fm.confusion_matrix(truth, guess)
    assert cm.counts.dtype == np.int64
    assert (
        fm.bootstrap(cm, metric="kappa", rng=0).low
        == fm.bootstrap(truth, guess, metric="kappa", rng=0).low
    )
    by_day = fm.ConfusionMatrix.from_cells(
        cells.true, cells.predicted, cells["count"], by=cells.day
    )
    assert by_day == fm.confusion_matrix(truth, guess, by=rows.day)
    huge = fm.ConfusionMatrix.from_cells(
        list("aab"), list("aab"), [Decimal(2**52), 1, 0], labels=list("bac")
    )
    assert huge.tp.tolist() == [0, 2**52 + 1, 0]
    for count, words in [
        ([0.5], "whole numbers"),
        ([-1], "count holds -1"),
        ([None], "count holds nan"),
        ([1, 2], "count has shape"),
    ]:
        with pytest.raises(ValueError, match=words):
            fm.ConfusionMatrix.from_cells([0], [0], count)
    with pytest.raises(ValueError, match="different orders"):
        fm.ConfusionMatrix.from_cells(cells.true, cells.predicted, cells["count"][::-1])


@pytest.mark.parametrize("classes", [3, 200])
def test_sum_pools_batch_axes(backend, classes):
    truth, (a, b) = skewed(900, classes, models=2)
    given, site = (
        (backend.put(truth), {"a": backend.put(a), "b": backend.put(b)}),
        np.arange(900) % 5,
    )
    cm = fm.confusion_matrix(*given, by=site)
    assert cm.sum(1) == cm.sum(-1) == fm.confusion_matrix(*given)
    assert cm.sum(0) == cm["a"] + cm["b"]
    assert cm.sum() == cm.sum((0, 1)) == sum(cm.sum(0))
    with pytest.raises(ValueError, match="out of bounds"):
        cm.sum(2)
