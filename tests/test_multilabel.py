"""Rows with any number of labels."""

import tracemalloc
import warnings
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn import metrics as sk

import fastmetrics as fm
from tests.support import close, need, tagged
from tests.test_ratios import RATES

macro_f1 = partial(fm.f1, average="macro", multilabel=True)
bootstrap = partial(fm.bootstrap, multilabel=True, n_resamples=999, rng=0)
asymptotic = partial(fm.asymptotic_interval, multilabel=True)


@given(
    arrays(bool, st.tuples(st.just(2), st.integers(1, 12), st.integers(2, 5))),
    st.booleans(),
    st.sampled_from(RATES),
)
def test_against_scikit_learn(data, weighted, pair):
    (truth, guess), (ours, theirs) = data, pair
    weights = np.linspace(0.5, 2, len(truth)) if weighted else None
    in_truth = np.flatnonzero(truth.any(0))
    with warnings.catch_warnings(action="ignore"):
        for average in ("macro", "weighted", "micro", None) if in_truth.size else ():
            listed = None if average == "micro" else in_truth
            expected = theirs(truth, guess, labels=listed, average=average, sample_weight=weights)
            found = ours(truth, guess, average=average, sample_weight=weights, multilabel=True)
            close(found if average else found[in_truth], expected)


@pytest.mark.parametrize("shape", [(70_000, 1), (3000, 7), (600, 300)])
@pytest.mark.parametrize("order", "CF")
def test_every_label_is_its_own_two_class_table(backend, shape, order):
    truth, guess = (np.asarray(own, order=order) for own in tagged(*shape, share=0.9)[:2])
    for metric in (fm.specificity, fm.informedness, fm.markedness, fm.positive_likelihood_ratio):
        found = metric(backend.put(truth), backend.put(guess), average=None, multilabel=True)
        close(backend.get(found), metric(truth, guess, axis=0))
        pooled = metric(truth, guess, average="micro", multilabel=True)
        close(pooled, metric(truth, guess, axis=(0, 1)))


def test_containers():
    pandas, polars, arrow, torch = map(need, ["pandas", "polars", "pyarrow", "torch"])
    truth, guess, scores = tagged(200, 4)
    expected = sk.f1_score(truth, guess, average="macro")

    def named(flags):
        return dict(zip("abcd", flags.T, strict=True))

    for hold in (
        np.ndarray.tolist, np.int64, np.float32, sparse.csr_matrix, sparse.csc_array,
        lambda x: sparse.coo_array(x * 1.0), sparse.dok_array, torch.from_numpy,
        lambda x: pandas.DataFrame(named(x)), lambda x: polars.DataFrame(named(x)),
        lambda x: arrow.table(named(x)), lambda x: pandas.DataFrame(x).astype("boolean"),
        lambda x: pandas.DataFrame(x).astype(pandas.SparseDtype(int, 0)),
    ):  # fmt: skip
        close(macro_f1(hold(truth), hold(guess)), expected)
        close(macro_f1(truth, hold(guess)), expected)
        close(macro_f1(hold(truth), {"a": guess, "b": hold(truth)}), [expected, 1])
    close(macro_f1(truth, fm.from_scores(scores, threshold=0.5)), expected)
    close(macro_f1(truth, np.stack([[guess, truth]] * 3)), [[expected, 1]] * 3)
    frame, shuffled = pandas.DataFrame(named(truth)), pandas.DataFrame(named(guess))[list("dbca")]
    close(macro_f1(frame, shuffled, classes=["d"]), sk.f1_score(truth[:, 3], guess[:, 3]))
    with pytest.raises(ValueError, match="only one of them"):
        macro_f1(frame, shuffled.rename(columns={"a": "z"}))
    with pytest.raises(ValueError, match="different orders"):
        macro_f1(frame, shuffled[::-1])


def test_sparse_input_is_never_made_dense():
    truth, other = (
        sparse.random_array((50_000, 20_000), density=5e-5, rng=seed) > 0 for seed in (0, 1)
    )
    guess = truth + other
    bootstrap(truth[:99], guess[:99], metric="f1", average="micro", n_resamples=9)
    tracemalloc.start()
    found = fm.f1(truth, guess, average="micro", multilabel=True)
    interval = bootstrap(truth, guess, metric="f1", average="micro", n_resamples=9)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200e6
    close([found, interval.estimate], [2 * truth.nnz / (truth.nnz + guess.nnz)] * 2)


@pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])
def test_unknown_entries_are_left_out_one_by_one(hold):
    truth, guess, _ = tagged(300, 3)
    unknown = np.random.default_rng(1).random(truth.shape) < 0.3
    expected = fm.informedness(np.where(unknown, -1, truth), guess * 1, axis=0, ignore=-1)
    each = partial(fm.informedness, average=None, multilabel=True)
    close(each(hold(np.where(unknown, -1, truth)), guess, ignore=-1), expected)
    close(each(truth, hold(np.where(unknown, np.nan, guess)), nan_policy="omit"), expected)
    both = each(truth, [guess, np.where(unknown, np.nan, guess)], nan_policy="omit")
    close(both, [each(truth, guess), expected])
    board = fm.compare(
        truth,
        [guess, np.where(unknown, np.nan, guess)],
        metric="youden",
        multilabel=True,
        nan_policy="omit",
    )
    close(board.estimate, [expected.mean()] * 2)


def test_each_resample_is_a_draw_of_whole_clusters(backend):
    truth, guess, scores = tagged(1200, 3)
    cluster, site, weights = np.arange(1200) % 2, np.arange(1200) // 600, np.linspace(0.5, 2, 1200)
    view = fm.from_scores(backend.put(scores), threshold=0.5)
    found = bootstrap(
        backend.put(truth), {"model": view}, metric=["specificity", "auc"], average="macro",
        by=site, clusters=cluster, sample_weight=weights, n_resamples=30,
    )  # fmt: skip
    picks = []
    for name, metric, given_ in [
        ("specificity", fm.specificity, guess),
        ("auc", fm.roc_auc, scores),
    ]:
        possible = [
            metric(
                truth,
                given_,
                average="macro",
                multilabel=True,
                sample_weight=weights * (site == 1) * kept,
            )
            for kept in (cluster == 0, cluster == 1, 1)
        ]
        gaps = abs(backend.get(found[name].distribution)[0, 1, :, None] - possible)
        assert gaps.min(1).max() < 1e-12
        picks.append(gaps.argmin(1).tolist())
    assert picks[0] == picks[1]
    assert set(picks[0]) == {0, 1, 2}


def test_rows_are_resampled_whole(backend):
    """Copies of one label then add no certainty."""
    truth, guess, _ = tagged(700, 1)
    one = fm.asymptotic_interval(truth[:, 0], guess[:, 0], metric="f1")
    copies = [backend.put(own.repeat(5, axis=1)) for own in (truth, guess)]
    for average in ("macro", "micro", "weighted"):
        close(backend.get(asymptotic(*copies, metric="f1", average=average).low), one.low)
    drawn = bootstrap(*copies, metric="f1", average="macro", method="percentile", n_resamples=300)
    assert backend.get(drawn.standard_error) == pytest.approx(one.standard_error, rel=0.12)


def test_each_labels_interval_is_that_of_its_own_table():
    truth, guess, _ = tagged(400, 3)
    options = {
        "metric": "informedness",
        "by": np.arange(400) % 2,
        "sample_weight": np.linspace(0.5, 2, 400),
    }
    found = asymptotic(truth, guess, average=None, **options)
    for method in ("smoothed", "bca"):
        drawn = bootstrap(truth, guess, average=None, method=method, n_resamples=3999, **options)
        for label in range(3):
            rows = truth[:, label], guess[:, label]
            close(found.low[:, label], fm.asymptotic_interval(*rows, **options).low)
            close(
                drawn.low[:, label], fm.bootstrap(*rows, method=method, rng=0, **options).low, 0.02
            )


def test_perfect_tags_leave_doubt():
    truth = np.tile(np.eye(4, dtype=bool), (10, 1))
    close(
        bootstrap(truth, truth, metric="recall", average=None).low, [10 / (10 + 1.96**2)] * 4, 1e-4
    )
    assert 0.85 < bootstrap(truth, truth, metric="recall", average="micro").low < 0.92


@pytest.mark.parametrize("clusters", [None, np.arange(800) // 4])
def test_compare(clusters):
    truth, guess, _ = tagged(800, 5)
    models = {
        "good": guess,
        "same": guess.copy(),
        "poor": guess ^ (np.arange(800)[:, None] % 9 == 0),
    }
    options = {
        "metric": "f1",
        "average": "macro",
        "multilabel": True,
        "clusters": clusters,
        "baseline": "good",
    }
    drawn, normal = (
        fm.compare(truth, models, method=own, rng=0, **options)
        for own in ("percentile", "asymptotic")
    )
    assert drawn.could_be_best.tolist() == normal.could_be_best.tolist() == [True, True, False]
    close(drawn.difference_low, normal.difference_low, 0.002)


def test_report():
    pandas = need("pandas")
    truth, guess, scores = tagged(300, 3)
    frame = pandas.DataFrame(truth, columns=["art", "law", "tax"])
    found = fm.report(frame, fm.from_scores(scores, threshold=0.5), multilabel=True)
    close(found.table.counts, sk.multilabel_confusion_matrix(truth, guess))
    close(found.overall["f1_micro"], sk.f1_score(truth, guess, average="micro"))
    close(found.overall["roc_auc"], sk.roc_auc_score(truth, scores))
    assert "law" in repr(found)
    assert found.to_dict()["labels"] == ["art", "law", "tax"]
    batch = fm.report(frame, {"a": guess, "b": truth}, multilabel=True, by=np.arange(300) % 2)
    close(batch.macro["f1"][0, 1], macro_f1(truth[1::2], guess[1::2]))
    assert set(batch.to_frame()["group"]) == {0, 1}
    assert len(repr(batch).splitlines()) == 5


ONES = np.eye(3, dtype=int)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: macro_f1(ONES, ONES * 0.7), "not 0.7"),
        (lambda: macro_f1(sparse.csr_array(2 * ONES), ONES), "not 2"),
        (lambda: macro_f1(ONES, ONES * np.nan), "missing value"),
        (lambda: macro_f1([0, 1], [0, 1]), r"shape \(N, L\)"),
        (lambda: macro_f1(ONES, ONES[:2]), "does not fit"),
        (lambda: macro_f1([["a"], ["a", "b"]], ONES), "MultiLabelBinarizer"),
        (lambda: macro_f1(ONES, ONES, labels=[0]), "classes="),
        (lambda: macro_f1(ONES, ONES, ignore=0), "classes="),
        (lambda: macro_f1(ONES, ONES, axis=0), "axis"),
        (lambda: macro_f1(ONES, ONES, sample_weight=[1, -1, 1]), "not negative"),
        (lambda: macro_f1(need("dask.array").from_array(ONES), ONES), "Dask"),
        (lambda: bootstrap(ONES, ONES, metric="kappa"), "takes average="),
        (lambda: bootstrap(ONES, ONES, metric="youden", stratify=True), "stratify"),
        (lambda: asymptotic(ONES, ONES, metric="youden", method="score"), "one confusion matrix"),
        (lambda: fm.f1(sparse.csr_array(ONES), sparse.csr_array(ONES)), "multilabel=True"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
