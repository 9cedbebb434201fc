"""The confusion matrix of each pair of raters, on the items that both rated."""

import numpy as np

from fastmetrics.counts.layouts import Cells, Counts, check_margins_size, total_cells
from fastmetrics.counts.sorting import sort_keys
from fastmetrics.counts.sums import merge_equal
from fastmetrics.raters.profiles import pairs_within
from fastmetrics.raters.rated import Rated
from fastmetrics.runtime.arrays import Array, namespace, to_host

_DENSE_CELLS = 1 << 22


def pair_tables(rated: Rated) -> tuple[np.ndarray, Counts]:
    """Return first * raters + second, for the pairs that share any item, and their tables.

    Each pair comes in both orders, and each rater is also paired with themself.
    """
    assert rated.rater is not None
    assert rated.raters is not None
    raters, size = rated.raters.size, rated.classes.labels.size
    check_margins_size(raters, size)
    item, rater, code = rated.listed(rated.item, rated.rater, rated.code)
    item, order = sort_keys(item.astype(np.int64))
    # A rating is a rater with a class, and a meeting is two ratings of one item.
    rating, width = rater[order].astype(np.int64) * size + code[order], raters * size
    del rater, code, order
    meeting, count = map(to_host, _meetings(item, rating, width))
    alone, own_count = map(to_host, merge_equal(rating, None))
    first, second = np.divmod(meeting, width)
    first_rater, true = np.divmod(np.r_[first, second, alone], size)
    second_rater, predicted = np.divmod(np.r_[second, first, alone], size)
    pairs, table = np.unique(first_rater * raters + second_rater, return_inverse=True)
    cells = Cells(table, true, predicted, np.r_[count, count, own_count])
    return pairs, total_cells(pairs.shape, size, cells)


def _meetings(item: Array, rating: Array, width: int) -> tuple[Array, Array]:
    xp, leading = namespace(item), rating * width
    each_distance = (leading[first] + rating[second] for first, second in pairs_within(item))
    if width**2 <= _DENSE_CELLS:
        counts = sum(
            (np.bincount(own, minlength=width**2) for own in each_distance),
            xp.zeros(width**2, np.int64),
        )
        return np.flatnonzero(counts), counts[counts > 0]
    found = counts = xp.zeros(0, np.int64)
    for own in each_distance:
        keys, amounts = merge_equal(own, None)
        found, counts = merge_equal(
            np.concatenate([found, keys]), np.concatenate([counts, amounts]), in_runs=True
        )
    return found, counts
