"""A table's stored form."""

from math import prod
from typing import Any

import numpy as np

from fastmetrics import stored
from fastmetrics.counts.layouts import Cells, total_cells
from fastmetrics.labels.classes import Classes
from fastmetrics.tables.from_counts import checked_counts, rows_behind
from fastmetrics.tables.table import Table

_KIND = "ConfusionMatrix"
_FIELDS = ("table", "true", "predicted", "count")


def table_to_dict(table: Table) -> dict[str, Any]:
    classes, writer = table.classes, stored.LabelWriter()
    fields = {
        "shape": list(table.counts.batch),
        "labels": writer.labels(classes.labels),
        "orders": [writer.labels(order) for order in classes.orders],
        "ordinal": classes.ordinal,
        "ignore": writer.label(classes.ignored),
        "models": writer.labels(table.models),
        "groups": writer.labels(table.groups),
        "weighted": table.counts.dtype.kind == "f",
        "cells": {f: c.tolist() for f, c in zip(_FIELDS, table.counts.cells(), strict=True)},
    }
    return writer.header(_KIND) | fields


def table_from_dict(form: Any) -> Table:
    with stored.opening(form, _KIND):
        batch, labels = tuple(form["shape"]), stored.decode_labels(form["labels"])
        orders = tuple(map(stored.decode_labels, form["orders"]))
        classes = Classes(labels, orders, form["ordinal"], stored.decode_label(form["ignore"]))
        models, groups = (
            None if form[axis] is None else stored.decode_labels(form[axis])
            for axis in ("models", "groups")
        )
        table, true, predicted = (np.array(form["cells"][f], np.int64) for f in _FIELDS[:3])
        counts = checked_counts(np.array(form["cells"]["count"]))
        bounds = (table, prod(batch)), (true, labels.size), (predicted, labels.size)
        if any(c.shape != counts.shape or ((c < 0) | (c >= end)).any() for c, end in bounds):
            raise IndexError("a cell lies outside the table")
        if any(n is not None and n.size != batch[a] for a, n in ((0, models), (-1, groups))):
            raise IndexError("the names do not fit the shape")
        cells = Cells(table, true, predicted, counts.astype(float) if form["weighted"] else counts)
        totals = total_cells(batch, labels.size, cells)
        return Table(totals, classes, models, groups, rows_behind(cells.value))
