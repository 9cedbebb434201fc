"""Notice ready tables that are not what they seem: with totals, or with the truth in columns."""

import re
from collections.abc import Hashable

import numpy as np

# How surely a word in an axis's name says predictions (above 0) or truth (below).
_LEANING = {
    **dict.fromkeys(["pred", "preds", "predict", "predicted", "prediction", "predictions"], 2),
    **dict.fromkeys(["ypred", "yhat", "hat", "guess", "estimate", "estimated", "forecast"], 2),
    **dict.fromkeys(["model", "output", "system", "classifier"], 1),
    **dict.fromkeys(["label", "labels", "y", "human"], -1),
    **dict.fromkeys(["true", "truth", "ytrue", "actual", "actuals", "gold", "gt", "real"], -2),
    **dict.fromkeys(["reference", "ref", "target", "observed", "obs", "expected"], -2),
}
_NAMES_OF_TOTALS = ("All", "Total", "Totals", "Sum")
# In a smaller table, a class that is never predicted can equal the others' sum by chance.
_LEAST_LONE_TOTAL = 10
_ROUNDING = 0.02  # printed shares do not add up exactly


def check_truth_in_rows(row_name: Hashable, column_name: Hashable) -> None:
    rows, columns = _leaning(row_name), _leaning(column_name)
    if rows >= 0 >= columns and rows - columns >= 2:
        raise ValueError(
            f"The index of counts is named {row_name!r} and its columns {column_name!r}, but the "
            "true classes belong in the rows. Pass counts.T; or, if the rows do hold the truth, "
            "counts.rename_axis(index=None, columns=None)."
        )


def _leaning(name: Hashable) -> int:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(name))
    leanings = [_LEANING.get(word.lower(), 0) for word in words]
    return max(leanings, key=lambda leaning: (abs(leaning), leaning), default=0)


def check_no_totals(counts: np.ndarray) -> None:
    """Refuse square tables, (..., K, K), in which a row and a column total the others."""
    if _total_rows(counts).any() and _total_rows(counts.swapaxes(-1, -2)).any():
        raise _has_totals("a row and a column that total the others")


def check_crosstab_has_no_totals(
    counts: np.ndarray, true: list[Hashable], predicted: list[Hashable]
) -> None:
    """Refuse totals on both sides, or on one side under a name that the other lacks."""
    rows, columns = _total_rows(counts), _total_rows(counts.T)
    on_both = {true[i] for i in np.flatnonzero(rows)} & {
        predicted[i] for i in np.flatnonzero(columns)
    }
    for side, names, others, is_total, sizes in (
        ("row", true, set(predicted), rows, counts.sum(1)),
        ("column", predicted, set(true), columns, counts.sum(0)),
    ):
        telling = (sizes >= _LEAST_LONE_TOTAL) | (counts.dtype.kind == "f")
        telling |= rows.any() and columns.any()
        for name, sums_up in zip(names, is_total & telling, strict=True):
            if name in on_both or (name not in others and (sums_up or name in _NAMES_OF_TOTALS)):
                raise _has_totals(f"a {side} of totals, {name!r}")


def _total_rows(counts: np.ndarray) -> np.ndarray:
    """Flag the rows that, in every table, are the sum of two or more others."""
    if counts.ndim < 2 or counts.shape[-2] < 3:
        return np.zeros(counts.shape[-2], bool)
    tolerance = _ROUNDING if counts.dtype.kind == "f" else 0
    tables = counts.reshape(-1, *counts.shape[-2:])
    sizes = tables.sum((0, 2))
    is_total = (abs(2 * sizes - sizes.sum()) <= tolerance * sizes) & (np.count_nonzero(sizes) > 2)
    for row in np.flatnonzero(is_total):
        own = tables[:, row]
        is_total[row] = (abs(tables.sum(1) - 2 * own) <= tolerance * own).all()
    return is_total


def _has_totals(found: str) -> ValueError:
    return ValueError(
        f"counts has {found}, which would be scored as a class. Drop the totals (in a crosstab, "
        "with margins=False); or, if that is a class, list every class in labels=."
    )
