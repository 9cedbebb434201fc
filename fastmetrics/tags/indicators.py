"""Read arrays, data frames and sparse matrices that have a column for each label."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import is_frame, is_lazy, read_column
from fastmetrics.inputs.decisions import decided
from fastmetrics.inputs.keys import as_numbers
from fastmetrics.inputs.origin import working_on
from fastmetrics.inputs.score_frames import read_score_frame
from fastmetrics.inputs.views import ScoreView
from fastmetrics.labels.values import positions, read_labels
from fastmetrics.runtime.arrays import Array, to_host, widen_bfloat
from fastmetrics.runtime.hints import Label

if TYPE_CHECKING:
    import pandas
    from scipy.sparse import csr_array

type Flags = Array | csr_array  # booleans, as (N, L)


class Indicators(NamedTuple):
    column: Column  # whose values are (..., N, L), or a sparse matrix
    names: np.ndarray | None

    def in_order_of(self, truth: "Indicators") -> Column:
        """Columns pair by name, unless the names have nothing in common."""
        if self.names is None or truth.names is None:
            return self.column
        order = positions(truth.names, self.names)
        if (order < 0).all() or np.array_equal(order, np.arange(self.names.size)):
            return self.column
        if (order < 0).any() or order.size < self.names.size:
            odd = set(truth.names.tolist()) ^ set(self.names.tolist())
            raise ValueError(
                f"y_true and {self.column.argument} have different columns: {odd.pop()!r} is in "
                "only one of them. Select the same labels from both."
            )
        return replace(self.column, values=self.column.values[:, order])


def is_sparse(data: object) -> bool:
    return hasattr(type(data), "tocsr")


def read_indicators(data: object, argument: str) -> Indicators:
    if is_lazy(data):
        raise TypeError(f"multilabel=True takes no Dask collection; .compute() {argument} first.")
    if is_sparse(data):
        return Indicators(Column(_as_rows(data), argument), None)
    if isinstance(data, ScoreView):
        return Indicators(_thresholded(data, argument), None)
    if not is_frame(data):
        return Indicators(_numeric(data, argument), None)
    frame = cast("pandas.DataFrame", data)
    if hasattr(type(data), "iloc") and all(
        hasattr(own, "subtype") for own in frame.dtypes.tolist()
    ):
        # Every column is one of pandas' sparse arrays.
        column = Column(_as_rows(frame.sparse.to_coo()), argument, index=frame.index)
        return Indicators(column, read_labels(frame.columns, f"The header of {argument}"))
    held, names = read_score_frame(data, class_axis=1)
    column = replace(cast(Column, held), argument=argument)
    return Indicators(column, read_labels(names, f"The header of {argument}"))


def _as_rows(matrix: object) -> "csr_array":
    from scipy.sparse import csr_array

    rows = csr_array(matrix, copy=True)
    rows.sum_duplicates()
    return rows


def _thresholded(view: ScoreView, argument: str) -> Column:
    if view._rule.cuts is None or len(view._rule.cuts) != 1:
        raise ValueError("With multilabel=True, from_scores needs one threshold= for all labels.")
    column = view._column(argument)
    with working_on(column.origin):
        codes = decided(column).values
        values = np.where(codes < 0, np.nan, codes) if (codes < 0).any() else codes > 0
    return Column(values, argument, origin=column.origin)


def _numeric(data: object, argument: str) -> Column:
    try:
        column = read_column(data, argument)
        column.was_bfloat = column.dtype_name == "bfloat16"
        column.values, column.dictionary = widen_bfloat(as_numbers(column)), None
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"With multilabel=True, {argument} must be zeros and ones, with a column for each "
            "label. scikit-learn's MultiLabelBinarizer makes those from lists of tags."
        ) from error
    return column


def as_flags(column: Column, omit: bool, ignored: Label) -> tuple[Flags, Flags | None]:
    """Return where the ones are, and where the entries to leave out are, if there are any."""
    values = column.values
    if values.dtype == bool:
        return values, None
    stored = cast(Array, values.data) if is_sparse(values) else values
    ones = values == 1
    if int(np.count_nonzero(stored)) == (
        cast("csr_array", ones).nnz if is_sparse(ones) else int(np.count_nonzero(ones))
    ):
        return ones, None
    is_missing = stored != stored
    if not omit and is_missing.any():
        raise ValueError(
            f'{column.argument} has a missing value. Pass nan_policy="omit" to leave that label '
            "out in that row."
        )
    is_skipped = is_missing if ignored is None else is_missing | (stored == ignored)
    odd = stored[(stored != 0) & (stored != 1) & ~is_skipped]
    if odd.size:
        raise ValueError(
            f"With multilabel=True, {column.argument} must hold zeros and ones, not "
            f"{to_host(odd[:1]).item()!r}. For scores, pass scores >= 0.5, or what "
            "fm.tune_thresholds(..., multilabel=True) predicts. If it means that a label is "
            "absent, pass the array > 0; if it means that the truth is unknown, pass it as ignore=."
        )
    if not is_sparse(values):
        return ones, is_skipped
    skipped = cast("csr_array", values).astype(bool)
    skipped.data = is_skipped
    return ones, skipped


def marked(flags: Flags) -> tuple[Array, Array]:
    """Return the row and the label of every flag that is set."""
    if is_sparse(flags):
        row, label = flags.nonzero()
        return row.astype(np.int64), label.astype(np.int64)
    place = np.flatnonzero(flags)
    row = place // flags.shape[1]
    return row, place - row * flags.shape[1]
