"""Items of kinds that the ratings may lack: unanimous, evenly split, or with one dissenter."""

from typing import NamedTuple

import numpy as np

from fastmetrics.counts.sums import merge_equal
from fastmetrics.raters.profiles import Profiles

_FOCUSED = 16  # classes that get items of their own
_PARTNERS = 8  # other classes over which a class's disagreements are spread
_KINDS = 3


class RaterProbes(NamedTuple):
    """Each variant is one item's worth of some profiles, whose "group" is that variant."""

    profiles: Profiles
    share: np.ndarray  # of each profile in its variant
    focus: np.ndarray  # each variant's class
    disagrees: np.ndarray


def rater_probes(data: Profiles, sizes: np.ndarray, graded: bool) -> RaterProbes:
    """``sizes`` are the items of each profile. Added items have the mean number of ratings."""
    classes, ratings = data.classes, data.ratings()
    paired = sizes * (ratings > 1)
    raters = max(round(paired @ ratings / (paired.sum() or 1)), 2)
    support = np.bincount(data.cell % classes, data.votes * sizes[data.cell // classes], classes)
    used = np.flatnonzero(support) if np.count_nonzero(support) > 1 else np.arange(classes)
    if graded:
        rank = np.unique(np.linspace(0, used.size - 1, _FOCUSED).round().astype(np.int64))
    else:  # the smallest classes move a score most
        rank = np.argsort(support[used], kind="stable")[:_FOCUSED]
    others = max(used.size - 1, 1)
    partners = 1 if graded else min(others, _PARTNERS)
    offset = 1 + (2 * np.arange(partners) + 1) * others // (2 * partners)

    which, kind, partner = np.indices((rank.size, _KINDS, partners)).reshape(3, -1)
    own, other = used[rank[which]], used[(rank[which] + offset[partner]) % used.size]
    if graded:  # the far end of the scale
        other = np.where(2 * rank[which] < used.size - 1, used[-1], used[0])
    votes = np.array([raters, raters // 2, 1])[kind]
    first_cell = np.arange(kind.size) * classes
    index, count = merge_equal(
        np.r_[first_cell + own, first_cell + other], np.r_[votes, raters - votes]
    )
    return RaterProbes(
        Profiles(index[count > 0], count[count > 0], classes, which * _KINDS + kind),
        np.full(kind.size, 1 / partners),
        used[rank].repeat(_KINDS),
        np.tile(np.arange(_KINDS) > 0, rank.size),
    )
