"""Line scores up with a truth that has any number of labels a row."""

from functools import reduce
from operator import or_
from typing import cast

import numpy as np

from fastmetrics.backends import backend_on
from fastmetrics.curves.scored import DROPPED, Judged, Scored, lacking_scores
from fastmetrics.inputs.origin import working_on
from fastmetrics.runtime.arrays import Array
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy
from fastmetrics.tags.indicators import Flags, is_sparse
from fastmetrics.tags.tagged import read_subject


def read_scored_tags(
    y_true: ArrayLike, y_score: ArrayLike | None, labels: ArrayLike | None,
    sample_weight: ArrayLike | None, ignore: Label, nan_policy: NanPolicy, axis: Axis,
    by: ArrayLike | None = None, clusters: ArrayLike | None = None, complete: bool = False,
) -> Scored:  # fmt: skip
    """If ``complete``, an entry that any model lacks is dropped for all."""
    options = labels, sample_weight, ignore, nan_policy, axis, by, clusters
    subject, columns = read_subject(y_true, y_score, *options, are_scores=True)
    about, move = subject.per_row, backend_on(subject.origin and subject.origin.gpu).asarray
    with working_on(subject.origin):
        truth = _by_label(subject.truth)
        unknown = None if subject.unknown is None else _by_label(subject.unknown)
        scores = [_by_label(column.values) for column in columns]
        lacking = [
            lacking_scores(
                cast(Array, own.data if is_sparse(own) else own),
                column.argument,
                nan_policy == "omit",
            )
            is not None
            for own, column in zip(scores, columns, strict=True)
        ]
        weights, group, cluster = (
            None if x is None else move(x) for x in (about.weight, about.group, about.cluster)
        )

    def line(by_label: Flags, label: int) -> Array:
        return move(by_label[[label]].toarray()[0]) if is_sparse(by_label) else by_label[label]  # type: ignore[union-attr]

    def judged(model: int, label: int) -> Judged:
        places = line(truth, label).astype(np.int8)
        others = range(len(scores)) if complete else [model]
        gaps = [np.isnan(line(scores[own], label)) for own in others if lacking[own]]
        gaps += [] if unknown is None else [line(unknown, label)]
        if gaps:
            places = np.where(reduce(or_, gaps), DROPPED, places)
        return Judged(line(scores[model], label), places, weights, columns[model].dtype_name)

    return Scored(
        subject.classes, subject.batch, subject.models, judged, subject.rows, subject.origin, True,
        None, about.groups, group, cluster, about.unit or 1.0,
    )  # fmt: skip


def _by_label(values: Flags) -> Flags:
    """Put each label's entries together in memory."""
    return values.T.tocsr() if is_sparse(values) else values.T.copy()  # type: ignore[union-attr]
