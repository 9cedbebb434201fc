"""Tuned cuts flatter. Tune on resamples, and score the cuts on the rows that those left out."""

import numpy as np

from fastmetrics.backends import backend_of
from fastmetrics.backends.blocks import make_blocks, moved
from fastmetrics.counts.layouts import Dense
from fastmetrics.counts.numbering import number_values
from fastmetrics.counts.sums import sum_by
from fastmetrics.curves.scored import Scored
from fastmetrics.labels.values import positions
from fastmetrics.runtime.arrays import namespace, to_host
from fastmetrics.tables.table import Table
from fastmetrics.tables.tally import tally_of
from fastmetrics.thresholds.ranking import Ranked, classes_cut
from fastmetrics.thresholds.tuners import Tuner, only_class

_RESAMPLES_AT_ONCE = 8


def expected_score(
    scored: Scored, ranked: Ranked, tuner: Tuner, resamples: int, seed: int, threads: int
) -> float:
    """Add up the tables of the rows left out, and score that sum once."""
    xp, backend, known = namespace(ranked.rows), backend_of(ranked.rows), classes_cut(scored)
    unit, units = xp.arange(ranked.rows.size), ranked.rows.size
    if scored.cluster is not None:
        unit, clusters = number_values(scored.cluster[ranked.rows])
        units = clusters.size
    blocks, draws = make_blocks(np.array([units]))
    blocks, draws = moved(blocks, backend), backend.asarray(draws[:, None])
    labels, weights = (
        tuner.classes.labels,
        xp.ones(unit.size) if ranked.weights is None else ranked.weights,
    )
    true = xp.asarray(positions(known.labels, labels).clip(0))[ranked.classes]
    predicted, table = xp.asarray(positions(tuner.labels, labels)), xp.zeros(labels.size**2)
    for first in range(0, resamples, _RESAMPLES_AT_ONCE):
        counts = backend.count_draws(
            blocks, draws, seed, first, min(_RESAMPLES_AT_ONCE, resamples - first)
        )
        for resample in range(counts.shape[1]):
            drawn = counts[:, resample][unit]
            inside, outside = np.flatnonzero(drawn), np.flatnonzero(drawn == 0)
            in_bag = ranked.take(inside, (drawn * weights)[inside])
            if (best := only_class(in_bag, tuner, known)) is None:
                best = tuner.best(in_bag, threads)
                if np.isnan(best.score):  # no cut is allowed
                    continue
            steps = np.searchsorted(xp.asarray(best.cuts), ranked.scores[outside], side="right")
            table += sum_by(
                true[outside] * labels.size + predicted[steps], weights[outside], table.size
            )
    if not (total := float(table.sum())):
        return np.nan
    # A user's metric may be a total, so the table is brought to the size of the sample.
    cells = to_host(table * (weights.sum() / total)).reshape(labels.size, labels.size)
    return float(tuner.metric.evaluate(tally_of(Table(Dense(cells), tuner.classes, derived=True))))
