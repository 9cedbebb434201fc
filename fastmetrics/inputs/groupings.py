"""Read ``by=``, which may be several columns. Each combination of their values is then a group."""

from itertools import product

import numpy as np

from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import frame_columns, holds_named_columns, read_column
from fastmetrics.inputs.keys import with_dictionary
from fastmetrics.inputs.origin import common_origin, working_on
from fastmetrics.inputs.row_order import check_row_order
from fastmetrics.labels.values import canonical
from fastmetrics.runtime.arrays import Array, namespace, to_host
from fastmetrics.runtime.hints import Label
from fastmetrics.runtime.limits import MAX_LABELS, too_many_labels

_FEW_GROUPS = 1 << 10  # so many are listed, whether or not they occur


def read_groups(by: object) -> Column:
    if not holds_named_columns(type(by)):
        return read_column(by, "by")
    named = frame_columns(by)
    if not named:
        raise ValueError("by holds no columns; give it at least one.")
    if len(named) == 1:
        return read_column(named[0][1], "by")
    columns = [read_column(data, f"by[{name!r}]") for name, data in named]
    check_row_order(columns)
    first, origin = columns[0], common_origin(column.origin for column in columns)
    for column in columns:
        if column.values.shape != first.values.shape:
            raise ValueError(
                f"{column.argument} has shape {column.values.shape} but {first.argument} has "
                f"{first.values.shape}; each needs one value per row."
            )
    if any(column.origin != origin for column in columns):
        origin = None
    groups: list[tuple[Label, ...]] = [()]
    codes = None
    for column in columns:
        with working_on(column.origin):
            own, labels = _numbered(column)
            own = to_host(own) if origin is None else own
        with working_on(origin):
            codes, groups = _combined(
                own if codes is None else codes * len(labels) + own, groups, labels
            )
    dictionary = [None if any(part is None for part in group) else group for group in groups]
    index = next((column.index for column in columns if column.index is not None), None)
    return Column(codes, "by", dictionary, origin=origin, index=index)  # type: ignore[arg-type]


def _numbered(column: Column) -> tuple[Array, list[Label]]:
    """Return int64 positions in a list of labels, in which None is missing."""
    values = column.values
    if column.dictionary is None and values.dtype.kind in "biu" and values.size:
        low, high = int(values.min()), int(values.max())
        if high - low < _FEW_GROUPS and high < 2**63:  # this needs no sort
            labels = range(low, high + 1)
            return values.astype(np.int64) - low, list(map(bool if column.boolean else int, labels))
    column = with_dictionary(column, ())
    named = [*map(canonical, column.dictionary or ()), None]
    codes = column.values.astype(np.int64)
    return (codes % len(named) if column.has_null_codes else codes), named


def _combined(
    codes: Array, groups: list[tuple[Label, ...]], labels: list[Label]
) -> tuple[Array, list[tuple[Label, ...]]]:
    """Name codes whose two digits are a group so far and one more label."""
    possible = len(groups) * len(labels)
    if possible <= _FEW_GROUPS:
        return codes, [(*group, label) for group, label in product(groups, labels)]
    if possible <= codes.size:
        occurs = namespace(codes).zeros(possible, bool)
        occurs[codes] = True
        distinct, codes = np.flatnonzero(occurs), (occurs.cumsum() - 1)[codes]
    else:
        distinct = np.unique(codes)
        codes = np.searchsorted(distinct, codes.ravel()).reshape(codes.shape)
    if distinct.size > MAX_LABELS:
        raise too_many_labels("by")
    digits = (divmod(code, len(labels)) for code in distinct.tolist())
    return codes, [(*groups[group], labels[label]) for group, label in digits]
