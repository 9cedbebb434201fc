"""Scores stand for the labels that NumPy's argmax, or a comparison, would give."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import fastmetrics as fm
from tests.support import close, need

FLOATS = ["f2", "f4", "f8"]


def logits(shape, dtype="f4", seed=0):
    """Few distinct values, so that ties are common."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def truth_for(scores, axis, dtype="i8"):
    guess = scores.argmax(axis)
    return np.random.default_rng(1).integers(0, scores.shape[axis], guess.shape).astype(
        dtype
    ), guess


def counts_of(truth, guess, classes):
    cells = truth.astype(int).ravel() * classes + guess.ravel()
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def check_highest(backend, scores, axis, view=lambda scores: scores, dtype="i8"):
    truth, guess = truth_for(view(scores), axis, dtype)
    decided = fm.from_scores(view(backend.put(scores)), class_axis=axis)
    cm = fm.confusion_matrix(backend.put(truth), decided, axis=tuple(range(truth.ndim)))
    assert np.array_equal(cm, counts_of(truth, guess, view(scores).shape[axis]))
    assert np.array_equal(decided, guess)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("classes", [2, 3, 7, 8, 13, 33, 101])
def test_rows_of_scores(backend, dtype, classes):
    check_highest(backend, logits((700, classes), dtype), 1)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i4", "u8", "i8"])
def test_scores_that_are_not_floats(backend, dtype):
    for classes in (3, 40):
        check_highest(backend, logits((300, classes), "i8").astype(dtype), -1)


@pytest.mark.parametrize("classes", [3, 20])
def test_the_other_byte_order(classes):
    scores = logits((300, classes))
    swapped = scores.astype(">f4")
    assert np.array_equal(fm.from_scores(swapped, class_axis=1), scores.argmax(1))
    assert np.array_equal(fm.from_scores(swapped, threshold=1), scores >= 1)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((3, 19, 16, 40), 1), ((20, 5, 9, 7), 1), ((200, 4, 3), 1), ((50, 3, 1, 1), 1),
        ((6, 500), 0), ((4, 30, 50), 2), ((3, 8, 5, 20), 2),
    ],
)  # fmt: skip
def test_classes_on_any_axis(backend, shape, axis, dtype):
    check_highest(backend, logits(shape, dtype), axis, dtype="u1")


@pytest.mark.parametrize(
    "view",
    [
        lambda scores: scores[:, :, 1:-2, 3:-1],
        lambda scores: scores[::-1, ::-1, :, ::-1],
        lambda scores: scores[:, ::2, ::3, ::2],
        lambda scores: scores.transpose(0, 3, 1, 2),
        lambda scores: scores.transpose(0, 3, 1, 2)[:, 1:],
        lambda scores: scores[:, :, 0, 0],
        lambda scores: scores[:0],
    ],
)
def test_views_of_scores(backend, view):
    check_highest(backend, logits((5, 9, 12, 40)), 1, view)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("classes", [3, 60])
def test_odd_floats(backend, dtype, order, classes):
    tiny, inf = np.finfo(dtype).smallest_subnormal, np.inf
    odd = np.array([-inf, -1, -tiny, -0.0, 0.0, tiny, 2 * tiny, inf, np.nan, -np.nan], dtype)
    triples = odd[np.indices((10, 10, 10)).reshape(3, -1).T]
    scores = np.full((1000, classes), -inf, dtype, order)
    scores[:, [0, classes // 2, -1]] = triples
    whole = ~np.isnan(triples).any(1)
    decided = fm.from_scores(backend.put(scores), class_axis=1)
    assert np.array_equal(decided, np.where(whole, scores.argmax(1), np.nan), equal_nan=True)
    truth = np.arange(1000) % classes
    cm = fm.confusion_matrix(backend.put(truth), decided, nan_policy="omit")
    assert np.array_equal(cm, counts_of(truth[whole], scores.argmax(1)[whole], classes))
    with pytest.raises(ValueError, match="y_pred has a missing value in row 8"):
        fm.accuracy(backend.put(truth), decided)

    for cut in odd[:8].tolist():
        decided = fm.from_scores(backend.put(np.tile(odd, 10)), threshold=cut)
        cm = fm.confusion_matrix(backend.put(np.zeros(100, int)), decided, nan_policy="omit")
        assert np.asarray(cm)[0].tolist() == [10 * (odd < cut).sum(), 10 * (odd >= cut).sum()]


def test_subnormal_scores_while_pytorch_flushes_them():
    torch = need("torch")
    scores = np.array([[0, 1, 0], [2, 1, 3]], np.uint32).view(np.float32)
    torch.set_flush_denormal(True)
    try:
        found = np.asarray(fm.from_scores(scores, class_axis=1))
    finally:
        torch.set_flush_denormal(False)
    assert found.tolist() == [1, 2]


@given(
    arrays.arrays(st.sampled_from([*FLOATS, "i1", "u1", "i8", "u8", "?"]), 40),
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4),
    st.integers(0, 39),
)
def test_cuts_are_compared_exactly(scores, cuts, tie):
    numbers = [number for number in scores.tolist() if number == number]
    scores = np.array(numbers, scores.dtype)
    cuts = sorted(cuts + [float(x) for x in numbers[tie : tie + 1] if np.isfinite(float(x))])
    decided = fm.from_scores(scores, threshold=fm.Thresholds(cuts, range(len(cuts) + 1)))
    assert np.asarray(decided).tolist() == [sum(x >= cut for cut in cuts) for x in numbers]


@pytest.mark.parametrize("dtype", [*FLOATS, "i1"])
def test_thresholds_agree_with_their_predictions(backend, dtype):
    scores, cuts = logits(500, dtype), fm.Thresholds([-1.5, 1, 1, 300], [1, 2, 3, 4, 5])
    truth = np.arange(500) % 5 + 1
    for thresholds in (cuts, fm.Thresholds(cuts.cuts, range(5))):
        own = truth - 1 + thresholds.labels[0]
        cm = fm.confusion_matrix(
            backend.put(own), fm.from_scores(backend.put(scores), threshold=thresholds)
        )
        assert cm == fm.confusion_matrix(own, thresholds.predict(scores), labels=thresholds.labels)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_score_that_prints_as_the_threshold_goes_up(dtype):
    tenths = np.arange(1, 10) / 10
    scores = tenths.astype(dtype)
    for number, cut in enumerate(tenths.tolist()):
        assert np.asarray(fm.from_scores(scores, threshold=cut)).tolist().index(1) == number
    assert np.asarray(fm.from_scores(np.zeros(1, dtype), threshold=1e-300)).tolist() == [0]


@pytest.mark.parametrize("shape", [(400, 3), (400, 70), (3, 19, 160)])
def test_bfloat16(shape):
    torch = need("torch")
    scores = torch.randn(shape, generator=torch.Generator().manual_seed(0)).bfloat16()
    scores.requires_grad_()
    assert np.array_equal(fm.from_scores(scores, class_axis=1), scores.argmax(1))
    for cut in (-0.7, 0.7, 0.3333, -0.3333):
        wanted = scores >= cut if abs(cut) == 0.7 else scores.double() >= cut
        assert np.array_equal(fm.from_scores(scores, threshold=cut), wanted)


@pytest.mark.parametrize("shape", [(400, 3), (400, 70), (3, 19, 160)])
def test_host_scores_follow_the_truth_to_a_gpu(cupy, shape):
    torch = need("torch")
    scores = torch.from_numpy(logits(shape)).bfloat16()
    truth, guess = truth_for(scores.float().numpy(), 1)
    axis = tuple(range(truth.ndim))
    cm = fm.confusion_matrix(cupy.asarray(truth), fm.from_scores(scores, class_axis=1), axis=axis)
    assert np.array_equal(cm, counts_of(truth, guess, shape[1]))
    cut = fm.from_scores(scores[:, 0], threshold=1)
    cm = fm.confusion_matrix(cupy.asarray(truth % 2), cut, axis=axis)
    assert np.array_equal(cm, counts_of(truth % 2, (scores[:, 0] >= 1).numpy(), 2))


def test_every_row_option(backend):
    rng, put = np.random.default_rng(0), backend.put
    scores = logits((3, 600, 5))
    truth, guess = truth_for(scores[0], 1)[0], scores.argmax(2)
    truth[::7] = 255
    for options in (
        {},
        {"sample_weight": rng.random(600)},
        {"by": rng.integers(0, 3, 600)},
        {"by": rng.integers(0, 3, 600) * 1000},
        {"labels": [4, 3, 2, 1, 0, 9]},
    ):
        moved = {k: v if k == "labels" else put(v) for k, v in options.items()}
        wanted = fm.confusion_matrix(truth, guess, ignore=255, **options)
        views = [fm.from_scores(put(scores[0]), class_axis=1), put(guess[1])]
        views.append(fm.from_scores(put(scores[2].astype("f8").T), class_axis=0))
        for y_pred in (fm.from_scores(put(scores), class_axis=-1), views):
            cm = fm.confusion_matrix(put(truth), y_pred, ignore=255, **moved)
            close(np.asarray(cm), np.asarray(wanted))


def test_one_hot_truth(backend):
    scores = logits((300, 30))
    truth, guess = truth_for(scores, 1)
    one_hot = fm.from_scores(backend.put(np.eye(30, dtype=bool)[truth]), class_axis=1)
    for y_pred in (backend.put(guess), fm.from_scores(backend.put(scores), class_axis=1)):
        assert np.array_equal(fm.confusion_matrix(one_hot, y_pred), counts_of(truth, guess, 30))


@pytest.mark.parametrize("function", [fm.bootstrap, fm.compare])
@pytest.mark.parametrize(
    "options", [{}, {"nan_policy": "omit"}, {"sample_weight": np.arange(200) / 7}]
)
def test_resamples_are_those_of_the_labels(backend, function, options):
    scores = logits((3, 200, 4))
    truth, guess = truth_for(scores[0], 1)[0], scores.argmax(2).astype(float)
    if "nan_policy" in options:
        scores[1, ::9, 2] = guess[1, ::9] = np.nan
    call = partial(
        function, backend.put(truth), metric="cohen_kappa", n_resamples=30, rng=0, **options
    )
    found = call(fm.from_scores(backend.put(scores), class_axis=-1))
    wanted = call(backend.put(guess))
    close(*(result.to_frame().select_dtypes(float).to_numpy() for result in (found, wanted)))


def test_other_calls_take_scores():
    scores = logits((200, 3))
    truth, guess = truth_for(scores, 1)
    view = fm.from_scores(scores, class_axis=1)
    assert fm.report(truth, view).table == fm.report(truth, guess).table
    ends = [fm.asymptotic_interval(truth, y, metric="cohen_kappa").low for y in (view, guess)]
    assert ends[0] == ends[1]
    assert fm.confusion_matrix(truth, truth, by=view) == fm.confusion_matrix(truth, truth, by=guess)
    assert np.array_equal(pickle.loads(pickle.dumps(view)), guess)
    assert (view.shape, len(view), view.labels.tolist()) == ((200,), 200, [0, 1, 2])
    assert np.asarray(fm.from_scores([1.0, 2.0], class_axis=0)).tolist() == 1
    counted = np.eye(3)[[0, 0, 1, 2]]
    with pytest.raises(ValueError, match="looks like counts"):
        fm.bootstrap(
            [0, 1, 1, 2], fm.from_scores(counted, class_axis=1), metric="accuracy",
            sample_weight=[50, 20, 30, 40],
        )  # fmt: skip


@pytest.mark.parametrize("labels", [["c", "a", "b"], [7, -1, 3], [1, 2, 3], [0.5, 1.5, 2.5]])
def test_labels_name_the_columns(backend, labels):
    scores, names = logits((200, 3)), np.array(labels)
    truth, guess = truth_for(scores, 1)
    view = fm.from_scores(backend.put(scores), class_axis=1, labels=labels)
    cm = fm.confusion_matrix(names[truth], view)
    assert cm.labels.tolist() == labels
    assert np.array_equal(cm, counts_of(truth, guess, 3))
    assert np.array_equal(view, names[guess])


def test_labels_that_never_occur_keep_their_place():
    for labels in (["a", "b", "c"], [0, 1, 2]):
        view = fm.from_scores([[1, 0, 0], [0, 1, 0]] * 5, class_axis=1, labels=labels)
        truth = labels[:2] * 5
        assert fm.confusion_matrix(truth, view).labels.tolist() == labels
        recall = partial(fm.recall, average=None)
        assert fm.bootstrap(truth, view, metric=recall, n_resamples=9).low.shape == (3,)


def test_alphabetical_classes_are_not_taken_for_a_scale():
    pd = need("pandas")
    grades, classes = ["low", "mid", "high"], np.array(["high", "low", "mid"])
    scores = logits((200, 3))
    truth, guess = (classes[codes] for codes in truth_for(scores, 1))
    view = fm.from_scores(scores, class_axis=1, labels=classes)
    wanted = fm.quadratic_weighted_kappa(truth, guess, labels=grades)
    with pytest.raises(ValueError, match="labels="):
        fm.quadratic_weighted_kappa(truth, view)
    close(fm.quadratic_weighted_kappa(truth, view, labels=grades), wanted)
    close(fm.quadratic_weighted_kappa(pd.Categorical(truth, grades, ordered=True), view), wanted)
    cut = fm.from_scores([0, 1, 2], threshold=fm.Thresholds([1, 2], list("ABC")))
    assert fm.quadratic_weighted_kappa(list("ABC"), cut) == 1


def test_models_whose_columns_differ_in_order():
    scores, names = logits((200, 3)) + np.arange(3) / 10, np.array(["x", "z", "y"])
    truth, guess = truth_for(scores, 1)
    models = {
        "one": fm.from_scores(scores, class_axis=1, labels=names),
        "two": fm.from_scores(scores[:, ::-1], class_axis=1, labels=names[::-1]),
    }
    close(fm.accuracy(names[truth], models), [np.mean(truth == guess)] * 2)


@pytest.mark.parametrize("library", ["pandas", "nullable", "polars", "pyarrow"])
def test_a_data_frame_names_its_classes(library):
    scores, names = logits((200, 3)), np.array(["dog", "cat", "emu"])
    truth, guess = truth_for(scores, 1)
    columns = dict(zip(names.tolist(), scores.T.copy(), strict=True))
    frame = {
        "pandas": lambda: need("pandas").DataFrame(columns),
        "nullable": lambda: need("pandas").DataFrame(columns).convert_dtypes(),
        "polars": lambda: need("polars").DataFrame(columns),
        "pyarrow": lambda: need("pyarrow").table(columns),
    }[library]()
    cm = fm.confusion_matrix(names[truth], fm.from_scores(frame, class_axis=1))
    assert cm.labels.tolist() == names.tolist()
    assert np.array_equal(cm, counts_of(truth, guess, 3))
    with pytest.raises(ValueError, match="positive class's column"):
        fm.from_scores(frame, threshold=0.5)


@pytest.mark.parametrize("library", ["list", "pandas", "polars", "polars array", "pyarrow"])
def test_a_column_whose_entries_are_rows_of_scores(library):
    rows = logits((50, 3), "f8").tolist()
    column = {
        "list": lambda: rows,
        "pandas": lambda: need("pandas").Series(list(map(np.array, rows))),
        "polars": lambda: need("polars").Series(rows),
        "polars array": lambda: need("polars").Series(np.array(rows)),
        "pyarrow": lambda: need("pyarrow").array(rows),
    }[library]()
    assert np.array_equal(fm.from_scores(column, class_axis=1), np.argmax(rows, 1))


def test_pandas_scores_in_another_order_are_refused():
    pd = need("pandas")
    frame = pd.DataFrame(logits((20, 2)))
    truth = pd.Series(np.arange(20) % 2)[::-1]
    for view in (fm.from_scores(frame, class_axis=1), fm.from_scores(frame[1], threshold=0)):
        with pytest.raises(ValueError, match="different orders"):
            fm.accuracy(truth, view)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({}, TypeError, "exactly one"),
        ({"class_axis": 1, "threshold": 0.5}, TypeError, "exactly one"),
        ({"class_axis": 3}, ValueError, "class_axis"),
        ({"class_axis": 2}, ValueError, "needs threshold="),
        ({"class_axis": 1, "labels": "ab"}, TypeError, "sequence"),
        ({"class_axis": 1, "labels": [1, 2]}, ValueError, "3 classes, but labels has 2"),
        ({"threshold": np.nan}, ValueError, "NaN"),
        ({"threshold": [0.2, 0.5]}, TypeError, "fm.Thresholds"),
    ],
)
def test_bad_options(options, error, words):
    with pytest.raises(error, match=words):
        fm.from_scores(np.zeros((4, 3, 1)), **options)


def test_a_truth_that_has_no_score(backend):
    view = fm.from_scores(backend.put(logits((3, 3))), class_axis=1)
    with pytest.raises(ValueError, match=r"y_true holds 3, .* labels=model.classes_"):
        fm.accuracy(backend.put(np.array([1, 2, 3])), view)
    with pytest.raises(TypeError, match=r"labels=model.classes_"):
        fm.accuracy(["a", "b", "c"], view)
    named = fm.from_scores(need("pandas").DataFrame({"p_0": [1], "p_1": [0]}), class_axis=1)
    with pytest.raises(TypeError, match=r"labels=model.classes_"):
        fm.accuracy([0], named)
    with pytest.raises(TypeError, match="y_score takes one number"):
        fm.tune_thresholds([0, 1, 1], view, metric="f1")


@pytest.mark.parametrize(
    "call",
    [
        lambda: fm.accuracy([0, 1, 1], [0.2, 0.7, 0.9]),
        lambda: fm.accuracy([0, 1, 1], [0.2, 0.7, 0.9], labels=[0, 1]),
        lambda: fm.accuracy([0, 1, 1], np.full((3, 2), 0.5)),
        lambda: fm.accuracy(np.eye(3), [0, 1, 2]),
        lambda: fm.accuracy([0, 1, 2] * 2, np.eye(3)[[0, 1, 2] * 2].T),
        lambda: fm.accuracy(np.zeros((2, 4)), np.zeros((2, 3, 4)), axis=(0, 1)),
        lambda: fm.accuracy([0, 1], need("pandas").DataFrame({0: [0.9, 0.2], 1: [0.1, 0.8]})),
        lambda: fm.accuracy(["a", "b"], np.array([0.9, 0.2])),
        lambda: fm.accuracy(need("pandas").get_dummies(["a", "b"]), ["a", "b"]),
        lambda: fm.Accumulator().update([0, 1], np.eye(2)),
    ],
)
def test_scores_in_place_of_labels_point_to_from_scores(call):
    with pytest.raises((ValueError, TypeError), match=r"fm\.from_scores"):
        call()


@pytest.mark.parametrize("shape", [(1_000_000, 3), (4, 3, 500, 500), (250_000, 3, 4)])
def test_no_temporary_grows_with_the_rows(shape):
    scores = logits(shape, "f2")
    truth, guess = truth_for(scores, 1, "u1")
    call = partial(fm.cohen_kappa, truth, axis=tuple(range(truth.ndim)))
    call(fm.from_scores(scores, class_axis=1))
    tracemalloc.start()
    found = call(fm.from_scores(scores, class_axis=1))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200_000
    close(found, call(guess))


@pytest.mark.parametrize(
    ("shape", "class_axis", "axis", "chunks"),
    [
        ((600, 4), 1, None, (170, 4)),
        ((600, 4), 1, None, (170, 3)),
        ((4, 600), 0, None, (1, 250)),
        ((3, 600, 4), -1, None, (2, 170, 4)),
        ((600, 3, 4), -1, 0, (170, 2, 4)),
        ((6, 4, 10, 12), 1, (0, 1, 2), (2, 4, 5, 12)),
        ((6, 4, 10, 12), 1, (1, 2), (2, 3, 5, 12)),
    ],
)
def test_dask(shape, class_axis, axis, chunks):
    da = need("dask.array")
    scores = logits(shape)
    truth, guess = truth_for(scores, class_axis)
    if len(shape) == 3:
        truth = truth[0] if axis is None else truth[:, 0]
    wanted = fm.confusion_matrix(truth, guess, axis=axis)
    lazy = fm.from_scores(da.from_array(scores, chunks), class_axis=class_axis)
    in_memory, lazy_truth = (
        fm.from_scores(scores, class_axis=class_axis),
        da.from_array(truth, 200 if truth.ndim == 1 else 4),
    )
    one_hot = fm.from_scores(da.from_array(np.eye(4)[truth]), class_axis=-1)
    for pair in ((truth, lazy), (lazy_truth, lazy), (lazy_truth, in_memory), (one_hot, lazy)):
        assert fm.confusion_matrix(*pair, axis=axis) == wanted
    assert np.array_equal(lazy, guess)


def test_dask_frames_thresholds_and_comparisons():
    pd, dd = need("pandas"), need("dask.dataframe")
    scores, names = logits((600, 2)), np.array(["yes", "no"])
    truth, guess = (names[codes] for codes in truth_for(scores, 1))
    frame = dd.from_pandas(pd.DataFrame(scores, columns=names).assign(truth=truth), npartitions=4)
    models = {
        "highest": fm.from_scores(frame[["yes", "no"]], class_axis=1),
        "cut": fm.from_scores(frame["no"], threshold=1, labels=names),
    }
    wanted = [np.mean(truth == guess), np.mean(truth == names[(scores[:, 1] >= 1) * 1])]
    close(fm.accuracy(frame["truth"], models), wanted)
    board = fm.compare(frame["truth"], models, metric="accuracy", n_resamples=20)
    close(np.sort(board.estimate), np.sort(wanted))


@pytest.mark.parametrize("dtype", [bool, np.float32])
def test_a_one_hot_row_of_zeros_is_no_class(backend, dtype):
    one_hot = np.eye(3, dtype=dtype)[[0, 1, 2, 0]]
    truth = fm.from_scores(backend.put(one_hot[:, 1:].copy()), class_axis=1)
    for metric in (fm.accuracy, fm.roc_auc):
        with pytest.raises(ValueError, match="all zeros"):
            metric(truth, [0, 0, 1, 0])
    unknown = np.where([[True], [False], [False], [False]], np.nan, one_hot)
    assert fm.accuracy(fm.from_scores(unknown, class_axis=1), [2, 1, 2, 0], nan_policy="omit") == 1
