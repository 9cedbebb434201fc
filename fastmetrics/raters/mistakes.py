"""Notice ratings that would give a number, but not the one that was meant."""

import numpy as np

from fastmetrics.counts.numbering import GAP
from fastmetrics.labels.values import kind_of
from fastmetrics.raters.rated import Rated
from fastmetrics.runtime.arrays import Array, to_host
from fastmetrics.tables.overlap import ROWS_PER_LABEL

_FEWEST_TELLING_ITEMS = 4  # the sums of fewer rows are often equal by chance
_FIRST_ITEMS = 64  # in which real ratings all but always show unequal sums
_FEWEST_IDS = 20
_RATERS_PER_ITEM = 5  # more are seldom real, and other libraries put the raters in the rows
_MOST_RATER_CLASS_PAIRS = 1 << 22


def check_no_repeats(rated: Rated) -> None:
    assert rated.rater is not None
    assert rated.raters is not None
    item, rater = rated.listed(rated.item, rated.rater)
    pairs = item.astype(np.int64) * rated.raters.size
    pairs += rater
    pairs.sort()
    if (repeats := pairs[1:] == pairs[:-1]).any():
        which_item, which_rater = divmod(int(pairs[repeats.argmax()]), rated.raters.size)
        raise ValueError(
            f"The rater {rated.raters.item(which_rater)!r} rated the item "
            f"{rated.items.item(which_item)!r} more than once. Keep one of the ratings, or give "
            "each round of rating a rater's name of its own."
        )


def check_not_transposed(rated: Rated) -> None:
    assert rated.raters is not None
    items, raters = rated.items.size, rated.raters.size
    if items > 1 and raters >= max(_FEWEST_IDS, _RATERS_PER_ITEM * items):
        raise ValueError(
            f"The ratings have {items:,} rows and {raters:,} columns, but the items must be the "
            "rows. If each row is a rater, pass the transpose; if there really are that many "
            "raters, list the classes in labels=, or use fm.Ratings.from_long."
        )


def check_not_counts(rated: Rated) -> None:
    """Counts per item are whole numbers whose rows all add up to the number of raters."""
    labels = rated.classes.labels
    if labels.dtype.kind != "i" or labels.size < 2 or rated.items.size < _FEWEST_TELLING_ITEMS:
        return
    if labels[0] < 0 or (labels[0] > 0 and labels.size < 3):
        return
    by_item = _items_by_raters(rated)
    for items in (slice(_FIRST_ITEMS), slice(None)):
        code = to_host(by_item[items])
        totals = labels[code].sum(1)
        if (code == GAP).any() or (totals != totals[0]).any() or totals[0] < 2:
            return
    raise ValueError(
        f"Every row of ratings adds up to {totals[0]}, as counts of raters for each class do. If "
        "they are counts, pass fm.Ratings.from_counts(counts); if each is one rater's rating, "
        "list the classes in labels=."
    )


def _items_by_raters(rated: Rated) -> Array:
    return rated.code if rated.item.shape[1] == 1 else rated.code.T


def check_no_column_of_ids(rated: Rated) -> None:
    items, labels = rated.items.size, rated.classes.labels
    if not _FEWEST_IDS <= items <= labels.size <= 1.5 * items:
        return
    assert rated.raters is not None
    ordered = np.sort(to_host(_items_by_raters(rated)), axis=0)
    distinct = (np.diff(ordered, axis=0, prepend=GAP) > 0).sum(0)
    if distinct.max() == items and distinct.sum() - items <= (rated.raters.size - 1) * items / 2:
        raise ValueError(
            f"The column {rated.raters.item(distinct.argmax())!r} of ratings differs in every "
            "row, as the items' ids do. Drop it, or make it the index; if it is a rater, list the "
            "classes in labels=."
        )


def check_no_column_of_totals(count: Array, names: np.ndarray) -> None:
    enough = names.size > 2 and len(count) >= _FEWEST_TELLING_ITEMS
    if enough and (count[:, -1] == count[:, :-1].sum(1)).all():
        raise ValueError(
            f"The column {names.item(-1)!r} of counts is the sum of the others. Drop it; or, if "
            "it is a class, list every class in labels=."
        )


def check_raters_share_labels(rated: Rated) -> None:
    """Refuse a rater who names the classes differently, and so can never agree."""
    labels, raters = rated.classes.labels, rated.raters
    if rated.rater is None or raters is None or rated.classes.orders:
        return
    if labels.dtype != object or not labels.size or kind_of(labels[0]) == "numbers":
        return
    if raters.size * labels.size > _MOST_RATER_CLASS_PAIRS:
        return
    width = labels.size + 1
    pairs = (rated.rater * width + (rated.code - GAP)).ravel()
    sizes = to_host(np.bincount(pairs, minlength=raters.size * width)).reshape(-1, width)[:, 1:]
    uses = sizes > 0
    own, is_shared = uses.sum(1), uses.sum(0) > 1
    is_telling = (own > 1) & (own < labels.size - 1) & (sizes.sum(1) >= ROWS_PER_LABEL * own)
    for rater in np.flatnonzero(is_telling & ~uses[:, is_shared].any(1))[-1:]:
        raise ValueError(
            f"The rater {raters.item(rater)!r} shares no label with the others: one has "
            f"{labels[uses[rater]][:5].tolist()} and they have "
            f"{labels[~uses[rater]][:5].tolist()}. "
            "Map one side's labels to the other's; or, if they really are different classes, list "
            "every class in labels=."
        )
