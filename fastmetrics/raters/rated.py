"""The one form that ratings are read into."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.counts.numbering import GAP
from fastmetrics.inputs.column import Column
from fastmetrics.inputs.origin import Origin, working_on
from fastmetrics.inputs.plans import read_ignore
from fastmetrics.labels.classes import Classes
from fastmetrics.labels.values import read_labels
from fastmetrics.raters.coding import code_ratings
from fastmetrics.runtime.arrays import Array, to_host
from fastmetrics.runtime.hints import ArrayLike, Label

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Rated:
    """Entries in no particular order. The arrays are 2-D, and broadcast against one another."""

    item: Array  # int32 positions among the items
    rater: Array | None  # likewise, unless the raters are unknown
    code: Array  # int32 places among the classes, or GAP
    count: Array | None  # int64 ratings that each entry stands for, unless that is one
    classes: Classes
    items: np.ndarray
    raters: np.ndarray | None
    most: int  # no item has more ratings
    origin: Origin | None
    index: "pandas.Index | None" = None  # of a wide table's rows
    is_long: bool = False
    missing_marks: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.item.shape, self.code.shape)

    def is_rating(self) -> Array:
        has_class = np.broadcast_to(self.code != GAP, self.shape)
        return has_class if self.count is None else has_class & (self.count > 0)

    def listed(self, *fields: Array) -> list[Array]:
        """Return some fields, flat, with an entry for each rating and none for the gaps."""
        kept = self.is_rating()
        if kept.all():
            return [np.broadcast_to(field, self.shape).ravel() for field in fields]
        return [np.broadcast_to(field, self.shape)[kept] for field in fields]

    def on_host(self) -> "Rated":
        with working_on(self.origin):
            item, code = to_host(self.item), to_host(self.code)
            rater, count = (None if x is None else to_host(x) for x in (self.rater, self.count))
        return replace(self, item=item, rater=rater, code=code, count=count, origin=None)

    def relabelled(self, labels: ArrayLike | None, ignore: Label) -> "Rated":
        """Declare the classes anew, or take one for a gap."""
        if labels is None and ignore is None:
            return self
        declared = None if labels is None else read_labels(labels)
        if lost := set(self.missing_marks).intersection(
            () if declared is None else declared.tolist()
        ):
            raise ValueError(
                f"{lost.pop()!r} was read as a missing rating when the Ratings were made. If it "
                "is a class, pass labels= there."
            )
        known, code = self.classes, self.code
        orders = tuple(order.tolist() for order in known.orders)
        with working_on(self.origin):
            if self.count is not None:
                code = np.where(self.count.any(0), code, GAP)
            column = Column(
                code, "ratings", known.labels.tolist(), True, orders, origin=self.origin
            )
            ignored = None if ignore is None else read_ignore(ignore)
            (code,), classes, _ = code_ratings([column], declared, ignored, self.origin)
        return replace(self, code=code, classes=replace(classes, ordinal=known.ordinal))
