"""Notice truth and predictions that name their classes differently, and so can never agree."""

from math import prod

import numpy as np

from fastmetrics.counts.layouts import Sparse
from fastmetrics.labels.values import kind_of
from fastmetrics.tables.table import Table

# With fewer rows to a label, a side may not have shown the labels that it shares with the other.
ROWS_PER_LABEL = 4
# Free text never repeats itself, so past this many labels, predictions need no more rows.
_MANY_LABELS = 12


def check_labels_overlap(table: Table, rows_per_label: int = ROWS_PER_LABEL) -> bool:
    """Refuse a model whose labels are none of the truth's, unless that could be chance.

    Numbers pass: an untrained model's class ids often miss all those of a batch. Returns whether
    these models will pass whatever rows are added.
    """
    labels = table.classes.labels
    if labels.dtype.kind != "O" or not labels.size or kind_of(labels[0]) == "numbers":
        return labels.size > 0
    support, predicted = _sizes_by_model(table.on_host())
    apart = np.flatnonzero(~((support > 0) & (predicted > 0)).any(0))
    for model in apart:
        true_labels, predicted_labels = (
            labels[sizes[:, model] > 0].tolist() for sizes in (support, predicted)
        )
        rows = table.rows if table.counts.dtype.kind == "f" else support[:, model].sum()
        enough = rows_per_label * max(len(true_labels), min(len(predicted_labels), _MANY_LABELS))
        if min(len(true_labels), len(predicted_labels)) < 2 or rows < enough:
            continue
        both = {*true_labels, *predicted_labels}
        if not any(both <= set(order.tolist()) for order in table.classes.orders):
            name = "" if table.models is None else f" of {table.models.tolist()[model]!r}"
            raise ValueError(
                f"The truth and the predictions{name} share no label: one has {true_labels[:5]} "
                f"and the other {predicted_labels[:5]}. Map one side's labels to the other's; or, "
                "if they really are different classes, list every class in labels=."
            )
    return not apart.size


def _sizes_by_model(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Return the support and the predicted count of each class, as (K, models), over all groups."""
    counts = table.counts
    models = counts.batch[0] if table.models is not None else prod(counts.batch)
    if table.models is None and table.groups is not None:
        models = prod(counts.batch[:-1])
    pooled = prod(counts.batch) // max(models, 1)
    if isinstance(counts, Sparse):  # its margins, group by group, may be too large to hold
        number, true, predicted, count = counts.cells()
        support, predicted_count = (
            np.bincount(side * models + number // max(pooled, 1), count, counts.size * models)
            for side in (true, predicted)
        )
        return support.reshape(counts.size, models), predicted_count.reshape(counts.size, models)
    tp, fn, fp = counts.margins().reshape(3, counts.size, models, pooled).sum(-1)
    return tp + fn, tp + fp
