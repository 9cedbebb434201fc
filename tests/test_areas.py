"""The areas under the ROC and the precision-recall curves."""

import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn import metrics as sk

import fastmetrics as fm
from tests.support import close, need, skewed, tagged

AREAS = [(fm.roc_auc, sk.roc_auc_score), (fm.average_precision, sk.average_precision_score)]
both_areas = pytest.mark.parametrize(("ours", "theirs"), AREAS)


def scored(rows, models=None, seed=0, digits=1):
    rng = np.random.default_rng(seed)
    truth = (rng.random(rows) < 0.3) * 1
    return truth, (truth + rng.normal(size=rows if models is None else (models, rows))).round(
        digits
    )


def probabilities(rows, classes, seed=0):
    truth, _ = skewed(rows, classes, seed=seed)
    logits = np.eye(classes)[truth] + np.random.default_rng(seed).normal(size=(rows, classes))
    return truth, special.softmax(logits.round(), axis=1)


@both_areas
@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(-3, 3) | st.floats(-9, 9), st.integers(0, 3)),
        min_size=2,
    ),
    st.booleans(),
)
def test_against_scikit_learn(ours, theirs, rows, weighted):
    truth, scores, weights = np.array(rows, float).T
    weights = weights if weighted else None
    assume(np.bincount(truth.astype(int), weights, 2).all())
    with warnings.catch_warnings(action="ignore"):
        expected = theirs(truth, scores, sample_weight=weights)
    close(ours(truth, scores, sample_weight=weights), expected)


@both_areas
@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_every_dtype(backend, ours, theirs, dtype):
    truth, scores = scored(300)
    scores = (scores > 0.5 if dtype == "?" else scores * 10 + 50 * (dtype[0] == "u")).astype(dtype)
    before, expected = scores.copy(), theirs(truth, scores.astype(float))
    close(backend.get(ours(backend.put(truth), backend.put(scores))), expected)
    close(ours(truth, scores.astype(scores.dtype.newbyteorder())), expected)
    assert (scores == before).all()


def test_odd_floats(backend):
    scores = np.array([-np.inf, -1e-44, -0.0, 0.0, 1e-44, 1e-42, np.inf], np.float32)
    truth, ranks = np.array([0, 1, 0, 1, 0, 1, 1]), [0, 1, 2, 2, 3, 4, 5]
    close(
        backend.get(fm.roc_auc(backend.put(truth), backend.put(scores))),
        sk.roc_auc_score(truth, ranks),
    )


def test_hard_predictions_give_informedness():
    truth, models = skewed(200, 2, models=3)
    close(fm.roc_auc(truth, models), (fm.informedness(truth, models) + 1) / 2)


@both_areas
def test_containers_and_batches(ours, theirs):
    pandas, polars, arrow, torch = map(need, ["pandas", "polars", "pyarrow", "torch"])
    truth, models = scored(40_000, 3)
    expected, named = [theirs(truth, own) for own in models], dict(zip("abc", models, strict=True))
    for given_ in (
        models,
        named,
        pandas.DataFrame(named),
        polars.DataFrame(named),
        arrow.table(named),
        models.tolist(),
    ):
        close(ours(truth, given_), expected)
    close(ours(truth, models.T, axis=0), expected)
    half = torch.from_numpy(models).bfloat16()
    close(ours(torch.from_numpy(truth), half), [theirs(truth, own.double()) for own in half])
    close(ours(truth, fm.from_scores(half[0], threshold=0)), theirs(truth, half[0].double()))
    images, pixels = truth.reshape(4, 100, 100), models[0].reshape(4, 100, 100)
    close(ours(images, pixels, axis=(0, 1, 2)), expected[0])
    close(
        ours(images, pixels, axis=(1, 2)),
        [theirs(t.ravel(), p.ravel()) for t, p in zip(images, pixels, strict=True)],
    )


@both_areas
def test_the_positive_class(ours, theirs):
    truth, scores = scored(200)
    words, expected = np.array(["well", "ill"])[truth], theirs(truth, scores)
    close(ours(words, scores, pos_label="ill"), expected)
    close(ours(2 * truth - 1, scores), expected)
    view = fm.from_scores(scores, threshold=0.5, labels=["well", "ill"])
    close(ours(words, view), expected)
    close(ours(words, view, pos_label="well"), theirs(1 - truth, -scores))
    close(ours(truth, scores, average=None), [theirs(1 - truth, -scores), expected])
    close(ours(truth, scores, average="macro"), expected)
    close(ours(truth, fm.from_scores(np.c_[-scores, scores], class_axis=1)), expected)
    with pytest.raises(ValueError, match="pos_label"):
        ours(words, scores)


@both_areas
@pytest.mark.parametrize("average", ["macro", "weighted", "micro", None])
def test_each_class_against_the_rest(backend, ours, theirs, average):
    truth, scores = probabilities(300, 4)
    weights, one_hot = np.linspace(0.5, 2, 300), np.eye(4)[truth]
    expected = theirs(one_hot, scores, average=average, sample_weight=weights)
    options = {"average": average, "sample_weight": weights}
    view = fm.from_scores(backend.put(scores), class_axis=1)
    close(backend.get(ours(truth, view, **options)), expected)
    close(backend.get(ours(one_hot, backend.put(scores), multilabel=True, **options)), expected)
    close(ours(sparse.csr_array(one_hot), scores, multilabel=True, **options), expected)
    planes = fm.from_scores(scores.T.copy(), class_axis=0, labels=list("dcba"))
    close(ours(np.array(list("dcba"))[truth], {"m": planes}, **options)[0], expected)
    some = theirs(one_hot[:, [3, 1]], scores[:, [3, 1]], **options)
    close(
        backend.get(ours(fm.from_scores(one_hot, class_axis=1), view, classes=[3, 1], **options)),
        some,
    )


@both_areas
def test_absent_classes(ours, theirs):
    truth, scores = probabilities(300, 4)
    truth[truth == 2] = 0
    view, present = fm.from_scores(scores, class_axis=1), [0, 1, 3]
    close(ours(truth, view), theirs(np.eye(4)[truth][:, present], scores[:, present]))
    assert np.isnan(ours(truth, view, average=None)).tolist() == [False, False, True, False]
    assert fm.bootstrap(truth, view, metric=ours, n_resamples=9).absent_classes.tolist() == [2]
    with pytest.warns(fm.UndefinedMetricWarning, match="no positive"):
        assert np.isnan(ours([0, 0], [0.1, 0.2]))
    with pytest.warns(fm.UndefinedMetricWarning, match="no positive"):
        assert np.isnan(fm.bootstrap([0, 0], [0.1, 0.2], metric=ours).low)


@both_areas
def test_dropped_rows(backend, ours, theirs):
    truth, models = scored(200, 2)
    truth[:20], models[0, 30:50] = 9, np.nan
    found = ours(backend.put(truth), backend.put(models), ignore=9, nan_policy="omit")
    kept = np.r_[20:30, 50:200]
    close(
        backend.get(found),
        [theirs(truth[kept], models[0, kept]), theirs(truth[20:], models[1, 20:])],
    )
    board = fm.compare(truth, models, metric=ours, ignore=9, nan_policy="omit", n_resamples=9)
    close(np.sort(board.estimate), np.sort([theirs(truth[kept], own[kept]) for own in models]))
    assert board.n == 160


def test_report_gives_the_auc_of_scores():
    truth, scores = scored(200)
    view = fm.from_scores(scores, threshold=0.5)
    close(fm.report(truth, view).overall["roc_auc"], sk.roc_auc_score(truth, scores))
    by_site = fm.report(truth, {"a": view}, by=np.arange(200) % 2)
    close(by_site.overall["roc_auc"][0, 1], sk.roc_auc_score(truth[1::2], scores[1::2]))
    truth, scores = probabilities(200, 3)
    found = fm.report(truth, fm.from_scores(scores, class_axis=1))
    close(found.overall["roc_auc"], sk.roc_auc_score(truth, scores, multi_class="ovr"))
    assert "AUC" in repr(found)


def test_plot_roc_draws_scikit_learns_curve(backend):
    truth, scores = scored(300)
    weights = np.linspace(0.5, 2, 300)
    ax = fm.plot_roc(backend.put(truth), {r"_$\a$": backend.put(scores)}, sample_weight=weights)
    ax.figure.canvas.draw()
    x, y = ax.lines[0].get_data()
    close(np.trapezoid(y, x), sk.roc_auc_score(truth, scores, sample_weight=weights))
    corners = np.c_[sk.roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)[:2]]
    assert abs(np.c_[x, y][:, None] - corners).sum(2).min(1).max() < 1e-12
    assert ax.get_legend().get_texts()[0].get_text().startswith(r"_$\a$ / AUC")
    truth, _, scores = tagged(100, 3)
    assert len(fm.plot_roc(truth, scores, multilabel=True).get_legend().get_texts()) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fm.roc_auc([0, 1], [0.1, np.nan]), "missing value"),
        (lambda: fm.roc_auc([0.2, 0.7], [0, 1]), "not a whole number"),
        (lambda: fm.roc_auc([0, 1, 2], [0.1, 0.2, 0.3]), "from_scores"),
        (lambda: fm.roc_auc([0, 1, 2, 2], np.ones((4, 3))), "from_scores"),
        (lambda: fm.roc_auc([0, 1, 1], np.ones((3, 2))), "positive class's column"),
        (
            lambda: fm.roc_auc([0, 1], need("pandas").DataFrame([[0.9, 0.1], [0.2, 0.8]])),
            "add up to 1",
        ),
        (lambda: fm.roc_auc([0, 3], fm.from_scores(np.eye(2), class_axis=1)), "scores' labels"),
        (lambda: fm.roc_auc([0, 1], ["a", "b"]), "numbers"),
        (lambda: fm.roc_auc([], []), "empty"),
        (lambda: fm.roc_auc([0, 1], need("dask.array").ones(2)), "Dask"),
        (lambda: fm.bootstrap(fm.ConfusionMatrix([[1, 2], [3, 4]]), metric="auc"), "no scores"),
        (lambda: fm.bootstrap([0, 1], [0.2, 0.4], metric=["auc", "f1"]), "from_scores"),
        (lambda: fm.tune_thresholds([0, 1], [0.2, 0.4], metric="auc"), "every row's score"),
        (
            lambda: fm.bootstrap(
                [0, 0, 1, 1], [1, 2, 1, 2], metric="auc", sample_weight=[30, 5, 4, 20]
            ),
            "counts",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_no_rows_left_is_undefined():
    for truth, scores, options in [
        ([0, 1], [np.nan] * 2, {"nan_policy": "omit"}),
        ([1, 1], [1, 2], {"ignore": 1}),
    ]:
        with pytest.warns(fm.UndefinedMetricWarning):
            assert np.isnan(fm.roc_auc(truth, scores, **options))
        with pytest.warns(fm.UndefinedMetricWarning):
            report = fm.report(truth, fm.from_scores(scores, threshold=0), **options)
        assert np.isnan(report.overall["roc_auc"])


def test_an_area_can_be_renamed():
    found = fm.asymptotic_interval(
        [0, 0, 1, 1], [1, 3, 2, 4], metric=fm.make_metric(fm.roc_auc, name="c")
    )
    assert (found.metric, found.estimate) == ("c", 0.75)
