"""Turn scores into labels, by one set of cuts or by a batch of them."""

from collections.abc import Callable

import numpy as np

from fastmetrics.backends import as_doubles
from fastmetrics.counts.numbering import GAP
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.containers import read_whole
from fastmetrics.inputs.distinct import number_names
from fastmetrics.inputs.groupings import read_groups
from fastmetrics.inputs.keys import as_numbers
from fastmetrics.inputs.origin import deliver, working_on
from fastmetrics.inputs.row_order import check_row_order
from fastmetrics.inputs.scores import may_be_rounded
from fastmetrics.inputs.sequences import too_close_for_floats
from fastmetrics.labels.values import label_array, positions
from fastmetrics.runtime.arrays import Array, namespace, on_gpu
from fastmetrics.runtime.hints import ArrayLike, Label
from fastmetrics.tags.indicators import is_sparse, read_indicators


def apply_cuts(
    cuts: np.ndarray, labels: np.ndarray, groups: np.ndarray | None, multilabel: bool,
    y_score: float | ArrayLike, by: ArrayLike | None,
) -> Label | np.ndarray:  # fmt: skip
    if multilabel and groups is not None:
        column, which = _cuts_of_labels(groups, y_score, by)
    else:
        column = read_whole(y_score, "y_score")
        which = _cuts_of_rows(groups, column, by)
    numeric = labels.dtype != object
    if on_gpu(column.values) and not numeric:
        raise TypeError("A GPU cannot hold text labels; use Thresholds(cuts, range(K)) there.")
    with working_on(column.origin):
        scores = as_doubles(as_numbers(column))
        if np.isnan(scores).any():
            raise ValueError("y_score has a missing value, which has no label; drop or fill it.")
        reached = _stepper(
            cuts if groups is not None or cuts.ndim == 1 else cuts[..., None, :], which, scores
        )
        steps = reached(scores)
        if (rounded := may_be_rounded(column)) is not None:
            on_a_cut = steps != reached(np.nextafter(scores, -np.inf))
            if (rounded & on_a_cut).any():
                raise too_close_for_floats("y_score")
        found = namespace(scores).asarray(labels).take(steps.ravel()).reshape(scores.shape)
        return deliver(found, column.origin if numeric else None)


def _stepper(cuts: np.ndarray, which: np.ndarray, scores: Array) -> Callable[[Array], Array]:
    """Return what counts the cuts that each score reaches.

    A batch of cuts is (*models, sets, K - 1), and ``which`` picks each score's set.
    """
    move, models = namespace(scores).asarray, cuts.shape[:-2]
    if cuts.ndim == 1:
        return lambda x: np.searchsorted(move(cuts), x.ravel(), side="right").reshape(x.shape)
    if scores.shape[: len(models)] != models or scores.ndim != len(models) + which.ndim:
        raise ValueError(
            f"y_score has shape {scores.shape}, which does not fit thresholds for models of shape "
            f"{models}. Pass every model's scores, or pick one model, as in thresholds[0]."
        )
    by_cut = [move(cuts[..., number])[..., move(which)] for number in range(cuts.shape[-1])]
    return lambda x: sum(
        ((x >= own).astype(np.int16) for own in by_cut[1:]), (x >= by_cut[0]).astype(np.int16)
    )


def _cuts_of_rows(
    groups: np.ndarray | None, scores: Column, by: ArrayLike | None, axis: int = -1
) -> np.ndarray:
    if (groups is None) != (by is None):
        raise TypeError("predict takes by= if, and only if, the thresholds differ by group.")
    if groups is None:
        return np.zeros(1, np.int64)
    column = read_groups(by)
    check_row_order([scores, column])
    numbers, names = number_names(column, None)
    if numbers.shape != scores.values.shape[axis:][:1]:
        raise ValueError(f"by has shape {numbers.shape}; give one value for each row of y_score.")
    found = np.append(positions(names, groups), GAP)[numbers]
    if (found == GAP).any():
        unknown = [*names.tolist(), None][numbers[found.argmin()]]
        raise ValueError(f"by holds {unknown!r}, and no thresholds were tuned for that group.")
    return found


def _cuts_of_labels(
    names: np.ndarray, y_score: float | ArrayLike, by: ArrayLike | None
) -> tuple[Column, np.ndarray]:
    """The names are those of the labels or, if they differ by group, (group, label) pairs."""
    groups, tags = None, names
    if all(type(name) is tuple for name in names.tolist()) and by is not None:
        groups, tags = (
            label_array([*dict.fromkeys(own)]) for own in zip(*names.tolist(), strict=True)
        )
    given = read_indicators(y_score.toarray() if is_sparse(y_score) else y_score, "y_score")  # type: ignore[union-attr]
    column = given.column
    if given.names is not None and (positions(given.names, tags) >= 0).all():
        tags = given.names
    if column.values.ndim < 2 or column.values.shape[-1] != tags.size:
        raise ValueError(
            f"y_score has shape {column.values.shape}, but the thresholds are for {tags.size:,} "
            "labels. If they were tuned with by=, pass that too."
        )
    group = _cuts_of_rows(groups, column, by, axis=-2)
    if groups is None:
        return column, positions(tags, names)[None]
    pairs = label_array([(own, tag) for own in groups.tolist() for tag in tags.tolist()])
    which = positions(pairs, names).reshape(groups.size, tags.size)[group]
    if (which < 0).any():
        raise ValueError("These thresholds lack some label in some group of by.")
    return column, which
