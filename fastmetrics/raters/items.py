"""Tell ratings from rows, and gather all that a call says of their items."""

from typing import NamedTuple

import numpy as np

from fastmetrics.counts.sums import sum_by
from fastmetrics.inputs.containers import holds_named_columns, is_lazy, read_column
from fastmetrics.inputs.origin import working_on
from fastmetrics.raters.forms import check_one_length, from_columns, read_ratings_column, read_wide
from fastmetrics.raters.per_item import read_per_item
from fastmetrics.raters.profiles import Profiles, profiles_of
from fastmetrics.raters.rated import Rated
from fastmetrics.raters.ratings import Ratings
from fastmetrics.runtime.arrays import Array, namespace
from fastmetrics.runtime.hints import ArrayLike, Axis, Label, NanPolicy
from fastmetrics.tables.per_row import PerRow


class Items(NamedTuple):
    rated: Rated
    per_item: PerRow
    profiles: Profiles
    profile: Array  # of each item
    sizes: Array  # the number of items of each profile, or their weight


def read_ratings(given: ArrayLike | Ratings, labels: ArrayLike | None, ignore: Label) -> Rated:
    if isinstance(given, Ratings):
        return given._rated.relabelled(labels, ignore)
    return read_wide(given, labels, ignore)


def read_items(
    y_true: ArrayLike | Ratings, y_pred: ArrayLike | None, labels: ArrayLike | None,
    sample_weight: ArrayLike | None, ignore: Label, nan_policy: NanPolicy, axis: Axis,
    by: ArrayLike | None = None, clusters: ArrayLike | None = None,
) -> Items:  # fmt: skip
    """Read the ratings of many raters or, with ``y_pred``, of two."""
    if axis is not None:
        raise TypeError("axis does not apply to ratings: items are rows, and raters are columns.")
    if y_pred is None:
        rated = read_ratings(y_true, labels, ignore)
    elif isinstance(y_true, Ratings):
        raise TypeError("y_pred cannot go with Ratings; make the model one of their raters.")
    else:
        pair = [read_ratings_column(y_true, "y_true"), read_ratings_column(y_pred, "y_pred")]
        check_one_length(pair)
        rated = from_columns(pair, None, labels, ignore)
    with working_on(rated.origin):
        per_item = read_per_item(rated, by, clusters, sample_weight, nan_policy)
        profiles, profile = profiles_of(rated, per_item.group, per_item.tables)
        if per_item.weight is None:
            sizes = np.bincount(profile).astype(np.float64)
        else:
            weight = namespace(profile).asarray(per_item.weight)
            sizes = sum_by(profile.astype(np.int64), weight, profiles.group.size)
    return Items(rated, per_item, profiles, profile, sizes)


def are_two_raters(y_true: object, y_pred: object) -> bool:
    """Whether rows are two flat columns in memory, which can be read as ratings with gaps."""
    kind: type = type(y_pred)
    if holds_named_columns(kind) or is_lazy(y_true) or is_lazy(y_pred):
        return False
    return all(read_column(side, "ratings").values.ndim == 1 for side in (y_true, y_pred))
