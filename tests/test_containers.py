"""Data as users hold it gives the same table as clean data, or a clear error."""

import array
import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests import naive
from tests.support import close, need, skewed

pl, pa = need("polars"), need("pyarrow")
ANY_LABELS = {
    "list": list,
    "tuple": tuple,
    "iterator": iter,
    "object": lambda x: np.array(x, object),
    "pandas": lambda x: pd.Series(x, index=np.arange(len(x))[::-1]),
    "pandas object": lambda x: pd.Series(x, dtype=object),
    "pandas nullable": pd.array,
    "pandas arrow": lambda x: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(x))),
    "pandas category": lambda x: pd.Series(x, dtype=object).astype("category"),
    "pandas reordered": lambda x: pd.Categorical(x, sorted({*x} - {None}, reverse=True)),
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow chunks": lambda x: pa.chunked_array([pa.array(x)[:3], pa.array(x)[3:]]),
    "arrow dictionary": lambda x: pa.chunked_array(
        [part.dictionary_encode() for part in (pa.array(x)[:3], pa.array(x)[3:])]
    ),
    "masked": lambda x: np.ma.array(
        [x[-1] if v is None else v for v in x], mask=[v is None for v in x]
    ),
}
LABEL_SETS = {
    "small": [0, 1, 2],
    "sparse": [-7, 5, 10**12],
    "floats": [0.0, 1.0, 4.0],
    "booleans": [False, True],
    "text": ["x", "cat", "dog", "猫", "a label of more than sixteen bytes"],
}


def expect_table(cm, truth, guess):
    counts = naive.cells(truth, guess)
    labels = sorted({label for pair in counts for label in pair})
    assert cm.labels.tolist() == labels
    assert cm.counts.tolist() == naive.table(counts, labels)


@pytest.mark.parametrize("container", ANY_LABELS)
@pytest.mark.parametrize("labels", LABEL_SETS)
@pytest.mark.parametrize("rows", [40, 3000])
def test_containers(container, labels, rows):
    hold, labels = ANY_LABELS[container], LABEL_SETS[labels]
    truth, guess = ([labels[i] for i in codes] for codes in skewed(rows, len(labels)))
    expect_table(fm.confusion_matrix(hold(truth), hold(guess)), truth, guess)
    expect_table(fm.confusion_matrix(np.array(truth), hold(guess)), truth, guess)
    truth[1] = guess[4] = None
    expect_table(fm.confusion_matrix(hold(truth), hold(guess), nan_policy="omit"), truth, guess)
    with pytest.raises(ValueError, match="y_true has a missing value in row 1"):
        fm.confusion_matrix(hold(truth), hold(guess))


@pytest.mark.parametrize(
    "hold",
    [
        lambda x: np.array(x, "S"),
        lambda x: np.array(x, "T"),
        lambda x: np.array(x, ">U9")[::-1][::-1],
        lambda x: pl.Series(x, dtype=pl.Categorical),
        lambda x: pa.array(x, pa.large_string()),
        lambda x: pa.array(x, pa.string_view()),
        lambda x: pd.array(x, "string[python]"),
        lambda x: pd.Index(x),
        lambda x: pd.DataFrame({"y": x}),
        lambda x: [[label] for label in x],
    ],
)
@pytest.mark.parametrize("labels", [["a", "b", "c"], [f"class {i}" for i in range(3000)]])
def test_text_forms(hold, labels):
    labels = [label[-9:] for label in labels]
    truth, guess = ([labels[i] for i in codes] for codes in skewed(9000, len(labels), accuracy=0.1))
    assert fm.confusion_matrix(hold(truth), guess) == fm.confusion_matrix(truth, guess)
    close(fm.accuracy(hold(truth), guess), naive.accuracy(naive.cells(truth, guess)))


@pytest.mark.parametrize(
    "labels",
    [
        [-(2**63), -(2**63) + 1, 2**63 - 1],
        [0, 2**63, 2**64 - 1],
        [-1, 2**53 + 1, 2**80],
        [2**53, 2**53 + 1],
        ["a", "a\0b", "b"],
        [datetime.date(2020, 1, day) for day in (1, 2)],
    ],
)
def test_unusual_labels_stay_distinct(labels):
    truth, guess = ([labels[i] for i in codes] for codes in skewed(700, len(labels)))
    expect_table(fm.confusion_matrix(truth, guess), truth, guess)
    truth[0] = None
    expect_table(fm.confusion_matrix(truth, guess, nan_policy="omit"), truth, guess)
    if labels[0] == 2**53:
        nullable = fm.confusion_matrix(pd.array(truth, "Int64"), np.array(guess), nan_policy="omit")
        expect_table(nullable, truth, guess)


def test_one_label_in_many_spellings():
    assert fm.accuracy([1, 1.0, True, np.int8(1), Decimal(1)], array.array("b", [1] * 5)) == 1
    assert fm.confusion_matrix([True, True], [1, 2]).labels.tolist() == [0, 1, 2]
    assert fm.accuracy(np.float32([0.1, 0.5]), [0.1, 0.1], labels=[0.1, 0.5]) == 0.5
    assert fm.accuracy(range(3), np.longdouble([0, 1, 1])) == 2 / 3


@pytest.mark.parametrize(
    "hold",
    [
        lambda x, order: pd.Categorical(x, order, ordered=True),
        lambda x, order: pl.Series(x, dtype=pl.Enum(order)),
        lambda x, order: pa.array(pd.Categorical(x, order, ordered=True)),
    ],
)
def test_ordered_categories_give_the_classes(hold):
    order = ["low", "mid", "high"]
    cm = fm.confusion_matrix(hold(["high", "low"], order), ["low", "low"])
    assert cm.labels.tolist() == order
    assert cm.counts.tolist() == [[1, 0, 0], [0, 0, 0], [1, 0, 0]]
    with pytest.raises(ValueError, match="conflict"):
        fm.confusion_matrix(hold(["low"], order), hold(["low"], order[::-1]))


def test_binned_values_are_ordered_labels():
    truth, guess = skewed(200, 4)
    binned = [pd.cut(codes, [-1, 0, 1, 2, 3]) for codes in (truth, guess)]
    close(fm.quadratic_weighted_kappa(*binned), fm.quadratic_weighted_kappa(truth, guess))


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_named_models(frame):
    truth, models = skewed(300, 3, models=2)
    cm = fm.confusion_matrix(truth, frame({"z": models[0], "a": models[1].astype(np.float32)}))
    assert cm.models.tolist() == ["z", "a"]
    assert (cm.counts == fm.confusion_matrix(truth, list(models)).counts).all()
    assert cm["a"] == fm.confusion_matrix(truth, models[1])


def test_memory_mapped_input_is_left_alone(tmp_path):
    truth, guess = skewed(200_000, 4)
    np.save(tmp_path / "truth.npy", truth)
    assert fm.accuracy(np.load(tmp_path / "truth.npy", "r"), guess) == np.mean(truth == guess)


def test_torch_in_torch_out():
    torch = need("torch")
    truth, models = skewed(300, 3, models=2)
    expected = fm.cohen_kappa(truth, models)
    for dtype in (torch.int64, torch.float16, torch.bfloat16):
        guess = torch.tensor(models, dtype=dtype, requires_grad=dtype.is_floating_point)
        scores = fm.cohen_kappa(torch.tensor(truth), guess)
        assert scores.dtype == torch.float64
        close(scores.numpy(), expected)
        assert fm.cohen_kappa(torch.tensor(truth), guess[0]) == expected[0]
    assert fm.confusion_matrix(torch.tensor(truth), torch.tensor(truth)).counts.dtype == torch.int64
    assert fm.accuracy(list(torch.tensor([0, 1])), [0, 0]) == 0.5


def test_jax_in_jax_out():
    jax = need("jax")
    truth, models = skewed(300, 3, models=2)
    scores = fm.cohen_kappa(truth, jax.numpy.asarray(models, "bfloat16"))
    assert isinstance(scores, jax.Array)
    close(scores, fm.cohen_kappa(truth, models), 1e-7)
    with pytest.raises(TypeError, match="outside jit"):
        jax.jit(fm.accuracy)(truth, truth)


@pytest.mark.parametrize(
    ("truth", "guess", "options", "error", "message"),
    [
        (["0", "1"], [0, 1], {}, TypeError, "y_true holds text but y_pred holds numbers"),
        (["a", 1], ["a", "a"], {}, TypeError, "mixes text .* and numbers"),
        ([0, "a"], [0, 0], {}, TypeError, "mixes numbers .* and text"),
        ([0, 1], [0.2, 0.9], {}, ValueError, "y_pred holds 0.2.*from_scores.*tune_thresholds"),
        ([0, 1], pd.Categorical([0.5, 1]), {}, ValueError, "0.5.*from_scores"),
        ([0, 1], [0, np.inf], {}, ValueError, "inf"),
        ([0, 1, 2], [3, 1, 2], {"labels": [0, 1, 2]}, ValueError, "y_pred holds 3"),
        ([0, 1, 2], [0, 0, 2], {"labels": [0, 2]}, ValueError, "holds 1"),
        (["a", "b"], ["a", "c"], {"labels": ["a", "b"]}, ValueError, "holds 'c'"),
        ([0, 1], [0, 1], {"labels": [0, 1, 1.0]}, ValueError, "twice"),
        ([0, 1], [0, 1], {"labels": {0, 1}}, TypeError, "in the order"),
        ([0, 1], [0, 1], {"labels": []}, ValueError, "not in labels"),
        ([0, 1], [0, 1, 1], {}, ValueError, r"y_pred has shape \(3,\)"),
        ([0, 1, 1], np.zeros((3, 2)), {}, ValueError, "Transpose it"),
        (np.eye(2), np.eye(2), {}, ValueError, "axis="),
        (np.eye(2), np.eye(2), {"axis": 2}, ValueError, "axis=2"),
        ([0, 1], [[0, 1], [0]], {}, ValueError, "differ in length"),
        ([0, 1], {"a": [0, 1], "b": [0]}, {}, ValueError, r"y_pred\['b'\]"),
        ([0, 1], {}, {}, ValueError, "no models"),
        ([], [], {}, ValueError, "empty"),
        (1, 1, {}, TypeError, "must be a list"),
        ([0, 1], None, {}, TypeError, "y_pred is missing"),
        (np.array([1j]), [1], {}, TypeError, "complex"),
        ([0, 1], [0, 1], {"sample_weight": [1, -2]}, ValueError, "sample_weight holds -2"),
        ([0, 1], [0, 1], {"sample_weight": [1, np.inf]}, ValueError, "finite"),
        ([0, 1], [0, 1], {"sample_weight": [1, None]}, ValueError, "missing"),
        ([0, 1], [0, 1], {"sample_weight": ["1", "2"]}, TypeError, "must hold numbers"),
        ([0, 1], [0, 1], {"sample_weight": [1]}, ValueError, "sample_weight has shape"),
        ([0, 1], [0, 1], {"nan_policy": "drop"}, ValueError, "nan_policy"),
        ([0, 1], [0, 1], {"ignore": np.nan}, ValueError, "nan_policy"),
        ([0, 1], [0, 1], {"ignore": [0]}, TypeError, "one label"),
        ([0, 1], [0, 1], {"ignore": "0"}, TypeError, "text"),
        (fm.ConfusionMatrix([[1]]), None, {"ignore": 0}, TypeError, "ignore applies to rows"),
    ],
)
def test_bad_input_names_its_cause(truth, guess, options, error, message):
    with pytest.raises(error, match=message):
        fm.accuracy(truth, guess, **options)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_of_many_models(library):
    truth, models = skewed(50, 3, models=40)
    named = {f"m{number}": own for number, own in enumerate(models)}
    frame = need(library).DataFrame
    assert fm.confusion_matrix(truth, frame(named)) == fm.confusion_matrix(truth, named)
    for odd in ([None, *models[0, 1:].tolist()], models[0] + 0.0, models[0] + 2**60):
        mixed = named | {"m0": odd}
        assert fm.confusion_matrix(truth, frame(mixed), nan_policy="omit") == fm.confusion_matrix(
            truth, mixed, nan_policy="omit"
        )
