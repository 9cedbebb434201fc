"""Labels that each library spells its own way: times, scalars, narrow floats and dictionaries."""

import datetime
import enum
import json
import uuid
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests.holders import pa, pl
from tests.support import ROOT, need

REPEATED_HOUR = pd.date_range("2024-10-27", periods=3, freq="h", tz="UTC").tz_convert(
    "Europe/Berlin"
)
NANOSECONDS = pd.to_datetime([10**18, 10**18 + 1, 10**18 + 1000])
TIMES = {
    "repeated hour": REPEATED_HOUR,
    "nanoseconds": NANOSECONDS,
    "zoned nanoseconds": NANOSECONDS.tz_localize("UTC").tz_convert("Asia/Tokyo"),
    "before 1970": pd.to_datetime([-1000, -999, -1]),
    "durations": pd.to_timedelta([0, 1, 1000]),
    "days": pd.date_range("2024-01-01", periods=3),
}
HOLDERS = {
    "pandas": pd.Series,
    "list": list,
    "objects": lambda x: pd.Series(list(x), dtype=object),
    "category": lambda x: pd.Series(x).astype("category"),
    "polars": lambda x: pl.from_arrow(pa.array(x)),
    "arrow": pa.array,
    "arrow dictionary": lambda x: pa.array(x).dictionary_encode(),
    "pandas arrow": lambda x: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(x))),
}


def stored_again(cm):
    return fm.ConfusionMatrix.from_dict(json.loads(json.dumps(cm.to_dict(), allow_nan=False)))


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
def test_times_are_the_same_in_every_container(times, hold):
    column = times[[2, 0, 1, 1, 2, 2]]
    cm = fm.confusion_matrix([0] * 6, [0] * 6, by=hold(column))
    assert cm.n.tolist() == [1, 2, 3]
    assert fm.accuracy(pd.Series(column), hold(column)) == 1
    assert (stored_again(cm) + cm).n.tolist() == [2, 4, 6]
    gap = column.insert(0, pd.NaT)
    assert fm.confusion_matrix([0] * 7, [0] * 7, by=hold(gap), nan_policy="omit") == cm


def test_python_times_in_the_repeated_hour():
    first = datetime.datetime(2024, 10, 27, 2, tzinfo=ZoneInfo("Europe/Berlin"))
    both = [first, first.replace(fold=1)]
    assert fm.accuracy(both, list(REPEATED_HOUR[:2].tz_convert("UTC"))) == 1
    pairs = pd.Series([("site", time) for time in both])
    assert fm.confusion_matrix([0, 0], [0, 0], by=pairs).groups.size == 2


def test_times_that_cannot_be_compared_are_refused():
    with pytest.raises(TypeError, match=r"with a zone.*with no zone"):
        fm.accuracy(REPEATED_HOUR, REPEATED_HOUR.tz_localize(None))
    for hold in (pa.array, lambda x, kind: pl.from_arrow(pa.array(x, kind))):
        assert fm.confusion_matrix(*[hold([0, 1000, None], pa.time64("ns"))] * 2, nan_policy="omit")
        with pytest.raises(ValueError, match="nanoseconds"):
            fm.confusion_matrix([0, 0], [0, 0], by=hold([0, 1], pa.time64("ns")))


def test_dates():
    days = [datetime.date(2024, 1, day) for day in (2, 1, 2)]
    for column in (pl.Series(days), pa.array(days), pa.array(days, pa.date64())):
        assert fm.confusion_matrix([0] * 3, [0] * 3, by=column).groups.tolist() == sorted({*days})


def scalar_makers():
    torch, jax = need("torch"), need("jax")
    return [pa.scalar, np.array, torch.tensor, jax.numpy.asarray]


def test_scalars_are_their_values():
    for scalar in scalar_makers():
        assert fm.accuracy([0, 1, 9], [0, 1, 0], ignore=scalar(9)) == 1
        assert fm.accuracy([scalar(0), scalar(1)], [0, 0], labels=[scalar(0), scalar(1)]) == 0.5
        assert fm.recall([2, 3, 3], [2, 3, 2], pos_label=scalar(3)) == 0.5
        assert fm.accuracy([0, 1], [0, 0], sample_weight=[scalar(0.5), scalar(1.5)]) == 0.25
    assert fm.recall(["a", "b"], ["a", "a"], pos_label=pa.scalar("a")) == 1
    assert fm.accuracy(list(pa.array(["a", None])), [np.array("a"), "b"], nan_policy="omit") == 1


def test_narrow_floats_are_the_labels_that_were_typed():
    torch, grades = need("torch"), [0.1, 0.5, 1.7]
    single = pa.array(grades, pa.float32())
    holders = [
        grades,
        np.float16(grades),
        *(torch.tensor(grades, dtype=dtype) for dtype in (torch.float32, torch.bfloat16)),
        list(torch.tensor(grades)),
        *(pd.Series(grades, dtype=dtype) for dtype in ("float32", "Float32")),
        pd.Series(grades, dtype="float32").astype("category"),
        pl.Series(grades, dtype=pl.Float32),
        single,
        single.dictionary_encode(),
        list(single),
    ]
    for data in holders:
        for labels in holders:
            assert fm.accuracy(data, grades, labels=labels) == 1
    assert fm.accuracy(np.float32([1 / 3, 1]), [1 / 3, 1], labels=[1 / 3, 1]) == 1


def chunks(*dictionaries, ordered=True):
    """Make a chunk of each dictionary, in which every entry occurs once."""
    return pa.chunked_array(
        pa.DictionaryArray.from_arrays(np.arange(len(d), dtype="i1"), d, ordered=ordered)
        for d in dictionaries
    )


def test_arrow_chunks_with_their_own_dictionaries():
    grades = chunks(["low", "high"], ["low", "mid", "high"])
    cm = fm.confusion_matrix(grades, ["low", "high", "low", "mid", "mid"])
    assert cm.labels.tolist() == ["low", "mid", "high"]
    assert cm.counts.tolist() == [[2, 0, 0], [0, 1, 0], [0, 1, 1]]
    assert fm.quadratic_weighted_kappa(cm) > 0.8
    with pytest.raises(ValueError, match="conflict"):
        fm.confusion_matrix(chunks(["a", "b"], ["b", "a"]), list("abba"))
    for ordered in (False, True):
        names = [[f"{part} {number}" for number in range(100)] for part in "abc"]
        assert fm.accuracy(chunks(*names, ordered=ordered), np.ravel(names)) == 1
        gappy = chunks(["a", None], ["a", "b"], ordered=ordered)
        assert fm.confusion_matrix(gappy, list("aaab"), nan_policy="omit").tp.tolist() == [2, 1]


def groups_to_store():
    months = pd.period_range("2024-01", periods=2, freq="M")
    return {
        "periods": months,
        "weeks": months.asfreq("W"),
        "durations": pd.to_timedelta([1, 36 * 10**11]),
        "bins": pd.cut([0.2, 0.7], [0, 0.5, np.inf]),
        "whole bins": pd.cut([1, 7], [0, 5, 10], right=False),
        "time bins": pd.interval_range(pd.Timestamp("2024-01-01"), periods=2),
        "zoned": REPEATED_HOUR[1:],
        "nanoseconds": NANOSECONDS[:2],
        "zoned nanoseconds": TIMES["zoned nanoseconds"][:2],
        "uuids": [uuid.UUID(int=1), uuid.UUID(int=2)],
        "pairs": pd.Series([("a", months[0]), ("a", months[1])]),
    }


@pytest.mark.parametrize("name", groups_to_store())
def test_stored_labels_come_back_whole(name):
    column = groups_to_store()[name]
    cm = fm.confusion_matrix(column, column, by=column)
    released = json.loads((ROOT / "tests/stored/version_2.json").read_text())[name]
    for rebuilt in (stored_again(cm), fm.ConfusionMatrix.from_dict(released)):
        assert repr(rebuilt.groups.tolist()) == repr(cm.groups.tolist())
        assert (rebuilt + cm) == cm + cm
    cuts = fm.Thresholds([0], column)
    assert fm.Thresholds.from_dict(json.loads(json.dumps(cuts.to_dict()))) == cuts
    json.dumps(fm.report(column, column).to_dict())


def test_what_cannot_come_back_is_not_stored():
    colours = list(enum.Enum("Colour", "red green"))
    for result in (
        fm.confusion_matrix(colours, colours),
        fm.confusion_matrix([0], {colours[0]: [0]}),
        fm.confusion_matrix([0], [0], by=pd.Series([frozenset("a")])),
        fm.Thresholds([0], colours),
    ):
        assert result == result
        with pytest.raises(ValueError, match="cannot be stored"):
            result.to_dict()
    assert fm.report(colours, colours).to_dict()["labels"] == ["Colour.green", "Colour.red"]


def test_a_stored_table_opens_whatever_its_labels():
    form = fm.ConfusionMatrix(np.eye(3), ["", "Yes", "yes"]).to_dict() | {"orders": []}
    cm = fm.ConfusionMatrix.from_dict(form)
    assert form["version"] == 1
    assert cm.to_dict() == form
    assert fm.accuracy(cm + fm.ConfusionMatrix.from_dict(form)) == 1
