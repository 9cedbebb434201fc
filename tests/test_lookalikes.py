"""Input that has the shape of one thing and the meaning of another."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests.holders import ROUTES, da, pa, pl
from tests.support import close, need, skewed

TRUTH = pd.Series([0, 0, 1, 1])
INDEXES = {
    "range": pd.RangeIndex(4),
    "text": pd.Index(list("abcd")),
    "times": pd.date_range("2024-01-01", periods=4),
    "levels": pd.MultiIndex.from_product([["a", "b"], [1, 2]]),
    "repeats": pd.Index([5, 5, 7, 7]),
    "mixed": pd.Index([1, "a", 2.5, None]),
}


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_one_index_in_two_orders(index):
    truth = TRUTH.set_axis(index)
    with pytest.raises(ValueError, match=r"y_pred\.reindex\(y_true\.index\).*to_numpy\(\)"):
        fm.cohen_kappa(truth, truth[::-1])
    assert fm.cohen_kappa(truth, truth[::-1].to_numpy()) == -1
    if index.is_unique:
        assert fm.cohen_kappa(truth, truth[::-1].reindex(truth.index)) == 1
    assert fm.cohen_kappa(truth[::-1], truth[::-1]) == 1


@pytest.mark.parametrize("name", [name for name in ROUTES if name != "added"])
def test_row_order_in_every_function(name):
    with pytest.raises(ValueError, match="different orders"):
        ROUTES[name](TRUTH, TRUTH[::-1])


def test_row_order_of_every_argument():
    turned, plain = TRUTH[::-1], TRUTH.to_numpy()
    for refused in (
        lambda: fm.accuracy(TRUTH, turned.to_frame("model")),
        lambda: fm.accuracy(TRUTH.to_frame(), turned.astype("category")),
        lambda: fm.accuracy(plain, {"a": TRUTH, "b": turned}),
        lambda: fm.accuracy(TRUTH.set_axis(range(9, 13)), [TRUTH, turned]),
        lambda: fm.accuracy(TRUTH, plain, sample_weight=turned + 0.5),
        lambda: fm.confusion_matrix(TRUTH, plain, by=turned),
        lambda: fm.bootstrap(plain, TRUTH, metric="f1", clusters=turned),
        lambda: fm.tune_thresholds(TRUTH, turned / 2, metric="f1"),
        lambda: fm.accuracy(TRUTH, turned.set_axis(turned.index.astype("int32"))),
    ):
        with pytest.raises(ValueError, match="different orders"):
            refused()


def test_unrelated_indexes_pair_by_position():
    for index in ([17, 3, 8, 0], [1, 2, 3, 4], [3, 0, 0, 3], list("dcba")):
        assert fm.accuracy(TRUTH.set_axis(index), TRUTH) == 1


def test_row_order_across_dask_partitions():
    dd = need("dask.dataframe")
    truth = pd.Series(np.arange(40) // 20)
    lazy = dd.from_pandas(truth, npartitions=4)
    for turned in (truth[::-1], truth.iloc[np.roll(np.arange(40), 10)]):
        for guess in (turned, dd.from_pandas(turned, npartitions=4, sort=False)):
            with pytest.raises(ValueError, match="different orders"):
                fm.accuracy(lazy, guess)
    assert fm.accuracy(lazy, lazy.reset_index(drop=True)) == 1
    assert fm.accuracy(lazy, truth.set_axis(range(100, 140))) == 1


COUNTS = np.array([[40, 10], [5, 45]])
CROSSTAB = pd.DataFrame(COUNTS, ["a", "b"], ["a", "b"])
TOTALLED = np.array([[40, 10, 50], [5, 45, 50], [45, 55, 100]])


@pytest.mark.parametrize(
    "counts",
    [
        TOTALLED,
        TOTALLED[::-1, ::-1],
        (TOTALLED / 700).round(3),
        np.stack([TOTALLED, TOTALLED.T]),
        pd.DataFrame(TOTALLED, ["a", "b", "Gesamt"], ["a", "b", "Gesamt"]),
        pd.DataFrame(TOTALLED, ["a", "b", "n true"], ["a", "b", "n called"]),
        pd.DataFrame(TOTALLED),
        CROSSTAB.assign(support=COUNTS.sum(1)),
        CROSSTAB.assign(support=COUNTS.sum(1)).iloc[:, ::-1].T,
        pd.crosstab(*skewed(50, 3), margins=True, normalize="index"),
    ],
)
def test_totals_are_refused(counts):
    with pytest.raises(ValueError, match=r"total.*labels="):
        fm.ConfusionMatrix(counts)


def test_tables_without_totals():
    close(fm.cohen_kappa(fm.ConfusionMatrix(TOTALLED, labels=range(3))), 0.14)
    close(fm.cohen_kappa(fm.ConfusionMatrix(CROSSTAB)), 0.7)
    named_all = pd.DataFrame(np.diag([5, 6, 7]), ["AML", "CML", "All"], ["AML", "CML", "All"])
    for counts in (
        [[5, 5], [5, 5]],
        [[5, 0, 5], [0, 0, 0], [5, 0, 5]],
        [[50, 0, 0], [0, 50, 0], [50, 50, 0]],
        [[41, 10, 50], [5, 45, 50], [45, 55, 100]],
        np.zeros((3, 3)),
        np.stack([TOTALLED, np.eye(3)]),
        named_all,
        pd.crosstab(pd.Series(list("abcc")), pd.Series(list("abab"))),
    ):
        close(np.sum(fm.ConfusionMatrix(counts).n), np.asarray(counts).sum())


@pytest.mark.parametrize(
    ("rows", "columns"),
    [("Prediction", "Reference"), ("y_pred", "y_true"), ("predictedLabel", "label"),
     ("pred", None), ("rater", "ground truth"), ("model", "human")],
)  # fmt: skip
def test_a_crosstab_with_the_truth_in_its_columns(rows, columns):
    turned = CROSSTAB.T.rename_axis(index=rows, columns=columns)
    with pytest.raises(ValueError, match=r"counts\.T"):
        fm.ConfusionMatrix(turned)
    assert fm.ConfusionMatrix(turned.T).counts.tolist() == COUNTS.tolist()
    assert fm.ConfusionMatrix(turned.rename_axis(index=None, columns=None)).n == 100


@pytest.mark.parametrize(
    ("rows", "columns"),
    [("pred_a", "pred_b"), ("predator", "prey"), ("row_0", "col_0"), ("y", "label"), (3, 4)],
)
def test_axis_names_that_say_nothing(rows, columns):
    assert fm.ConfusionMatrix(CROSSTAB.rename_axis(index=rows, columns=columns)).n == 100


@pytest.mark.parametrize("scale", [1, 0.001])
def test_a_crosstab_whose_sides_share_no_label(scale):
    named = pd.DataFrame(COUNTS * scale, ["actual_0", "actual_1"], ["predicted_0", "predicted_1"])
    with pytest.raises(ValueError, match="share no label"):
        fm.ConfusionMatrix(named)


def test_a_crosstab_with_a_blank_class():
    blank = pd.DataFrame(COUNTS, ["", "a"], ["", "a"])
    with pytest.raises(ValueError, match="missing"):
        fm.ConfusionMatrix(blank)
    assert fm.ConfusionMatrix(blank, labels=["", "a"]).n == 100


@pytest.mark.parametrize("truth", [[0, 1, 2], [0, 1, 1, 0], list("abca"), list(range(1, 6)) * 90])
@pytest.mark.parametrize(
    "dummies",
    [
        pd.get_dummies,
        partial(pd.get_dummies, prefix="class", dtype=float),
        lambda x: dict(pd.get_dummies(x)),
        lambda x: pl.Series("y", x).to_dummies(),
        lambda x: pa.table(pd.get_dummies(x).rename(columns=str)),
    ],
)
def test_one_hot_columns_are_not_models(truth, dummies):
    with pytest.raises(ValueError, match="columns are the classes"):
        fm.cohen_kappa(truth, dummies(truth))
    assert fm.cohen_kappa(truth, pd.get_dummies(truth).idxmax(axis=1)) == 1


def test_other_one_hot_forms():
    truth = np.arange(30) % 3
    for guess, options in [
        (pd.get_dummies(truth, drop_first=True), {}),
        (pd.get_dummies(truth).set_axis(["cat", "dog", "fox"], axis=1), {}),
        (np.eye(3)[truth], {"axis": 0}),
        (np.eye(3)[truth].T, {}),
    ]:
        with pytest.raises(ValueError, match="one-hot"):
            fm.confusion_matrix(truth, guess, **options)
    with pytest.raises(ValueError, match="one-hot"):
        fm.accuracy(da.from_array(truth, 15), pd.get_dummies(truth))


def test_models_that_only_resemble_one_hot_columns():
    binary, grades = np.arange(30) % 2, np.arange(30) % 3
    assert fm.accuracy(binary, {"right": binary, "wrong": 1 - binary}).tolist() == [1, 0]
    assert fm.accuracy(binary, np.stack([binary, 1 - binary])).tolist() == [1, 0]
    assert fm.accuracy(binary, pd.DataFrame({0: binary, 1: binary, 2: 0})).tolist() == [1, 1, 0.5]
    close(fm.accuracy(grades, {"a": [0] * 30, "b": [1] * 30, "c": [0] * 30}), [1 / 3] * 3)


INTERVALS = [fm.bootstrap, fm.compare, fm.asymptotic_interval]
CELLS = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
ROW_COUNTS = np.array([400, 100, 50, 450])


@pytest.mark.parametrize("interval", INTERVALS)
def test_weights_that_are_counts(interval):
    run = partial(interval, metric="cohen_kappa")
    by_site = [np.tile(column, 3) for column in (*CELLS, ROW_COUNTS)]
    patterns = np.indices((2, 2, 2)).reshape(3, 8)
    for truth, guess, counts in [
        (*CELLS, ROW_COUNTS),
        (*CELLS, ROW_COUNTS.astype("f4")),
        (list("aabb"), list("abab"), [3, 0, 1, 2]),
        by_site,
        (patterns[0], patterns[1:], np.arange(1, 9)),
        [da.from_array(column, 2) for column in (*CELLS, ROW_COUNTS)],
    ]:
        with pytest.raises(ValueError, match="looks like counts"):
            run(truth, guess, sample_weight=counts)


def test_the_advice_on_counts_leads_to_the_right_interval(backend):
    with pytest.raises(ValueError, match="looks like counts"):
        fm.bootstrap(*map(backend.put, CELLS), sample_weight=backend.put(ROW_COUNTS), metric="f1")
    for data in (
        [fm.ConfusionMatrix.from_cells(*CELLS, ROW_COUNTS)],
        np.repeat(CELLS, ROW_COUNTS, axis=1),
    ):
        found = fm.bootstrap(*data, metric="cohen_kappa", rng=0)
        close([found.low, found.high], [0.654, 0.744], 0.002)
    assert fm.bootstrap(*CELLS, sample_weight=ROW_COUNTS / 1000, metric="cohen_kappa").low < 0


@pytest.mark.parametrize("interval", INTERVALS)
def test_whole_weights_on_real_rows(interval):
    run, rng = partial(interval, metric="accuracy"), np.random.default_rng(0)
    for rows, classes, models, top in [(12, 2, None, 4), (300, 10, None, 5000), (200, 50, 30, 9)]:
        truth, guess = skewed(rows, classes, models=models)
        weights = rng.integers(1, top, rows)
        expected = np.average(truth == guess, axis=-1, weights=weights)
        close(np.max(run(truth, guess, sample_weight=weights).estimate), np.max(expected))
    assert run(*CELLS, sample_weight=[1, 1, 1, 1]).estimate == 0.5
