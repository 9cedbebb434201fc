"""What one more unit would weigh, and how many independent units there are."""

from math import prod

import numpy as np

from fastmetrics.counts.sums import sum_by
from fastmetrics.inference.sample import Clusters, Sample
from fastmetrics.inference.statistic import Masses
from fastmetrics.runtime.arrays import divided, run_starts

_LEAST_CLUMP = 4
_BAD_SHARE = 2 / 3  # of a bad cluster's rows, that are wrong
_CAUTION = 2  # chosen by simulation


def float_margins(sample: Sample) -> np.ndarray:
    counts = sample.table.counts
    return counts.margins().reshape(3, counts.size, prod(counts.batch)).astype(np.float64)


def masses_of(sample: Sample) -> Masses:
    scale = sample.weight_scale
    support = float_margins(sample)[:2].sum(0) / scale
    size, tables = support.shape
    squares = support if sample.powered is None else sample.powered(2).margins()[:2].sum(0)
    units = support, squares.reshape(size, tables), sample.clusters
    return masses_from(*units, scale, sample.stratify)


def masses_from(
    support: np.ndarray, squares: np.ndarray, clusters: Clusters | None, scale: float,
    stratify: bool,
) -> Masses:  # fmt: skip
    """Take each class's total of weights over ``scale``, and of their squares, as (K, tables)."""
    mass = divided(squares, support, divided(squares.sum(0), support.sum(0), 1))
    total_squares = squares.sum(0)
    if clusters is not None:
        mass, total_squares = _cluster_masses(clusters, scale, mass)
    strata = (support > 0).sum(0) if stratify else 1
    units = divided(support.sum(0) ** 2, total_squares, 0)
    freedom = np.maximum(units - strata, 1)
    return Masses(mass * scale, freedom, np.sqrt(np.maximum(units / freedom, 1)))


def _cluster_masses(
    clusters: Clusters, scale: float, row_mass: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mass of a clump of errors in each class, and each table's sum of squared sizes."""
    (table, true, predicted, value), cluster, _ = clusters
    value, tables = value / scale, row_mass.shape[1]
    wrong = value * (true != predicted)
    of_table = run_starts(table * (cluster.max(initial=0) + 1) + cluster)
    cluster_sizes, cluster_errors = (np.add.reduceat(x, of_table) for x in (value, wrong))
    opens = np.zeros(table.size, bool)
    opens[of_table] = opens[run_starts(true)] = True
    of_class = np.flatnonzero(opens)
    place = (true * tables + table)[of_class]
    sizes, errors = (np.add.reduceat(x, of_class) for x in (value, wrong))

    def by_table(values: np.ndarray) -> np.ndarray:
        return sum_by(table[of_table], values.astype(np.float64), tables)

    def by_class(values: np.ndarray) -> np.ndarray:
        return sum_by(place, values, row_mass.size).reshape(row_mass.shape)

    # A clump is how far a cluster's errors stray from its share: in this class; failing that, in
    # any class; and with no errors to learn from, a whole cluster.
    support, squares = by_class(sizes), by_table(cluster_sizes**2)
    surprise = abs(errors - sizes * divided(by_class(errors), support, 0).ravel()[place])
    cubed, squared = by_class(surprise**3), by_class(surprise**2)
    whole = divided(by_class(sizes**2), support, 0)
    overall = divided(cubed.sum(0), squared.sum(0), np.where(by_class(errors).any(0), 0, np.inf))
    clump = divided(cubed, squared, np.minimum(overall, whole))

    # A few clusters may simply have missed the bad ones, so always allow a small clump. Clusters
    # that differ in their classes more than chance would have it get a larger one.
    root = np.sqrt(whole * row_mass)
    share = divided(support, support.sum(0), 0)
    own_sizes = cluster_sizes[np.searchsorted(of_table, of_class, "right") - 1]
    scatter = by_class(sizes**2) - 2 * share * by_class(sizes * own_sizes) + share**2 * squares
    design_effect = divided(scatter, support * (1 - share), 0)
    least = np.maximum(
        np.clip(root, row_mass, _LEAST_CLUMP * row_mass),
        _CAUTION * np.minimum(design_effect, root),
    )

    # The fewer clusters the errors lie in, the likelier it is that a wholly bad one was missed.
    clean_share = divided(by_table(cluster_errors == 0), by_table(cluster_errors >= 0), 0)
    erring = divided(by_table(cluster_errors) ** 2, by_table(cluster_errors**2), 0)
    bad = _BAD_SHARE * divided(squares, support.sum(0), 0) * clean_share / (1 + erring)
    return np.maximum(np.maximum(clump, least), np.minimum(bad, whole)), squares
