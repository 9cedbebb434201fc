"""The ratings of many raters: read once, then score as often as you like."""

from typing import cast

import numpy as np

from fastmetrics.display.sheets import Columns, Displayed, Sheet, column_sheet
from fastmetrics.inputs.origin import working_on
from fastmetrics.raters.forms import read_counts, read_long, read_wide
from fastmetrics.raters.rated import Rated
from fastmetrics.runtime.arrays import read_only
from fastmetrics.runtime.hints import ArrayLike


class Ratings(Displayed):
    """Which class each rater gave each item. Any of the ratings may be missing.

    Parameters
    ----------
    items_by_raters : array-like of shape (items, raters), data frame or dict of columns
        A row for each item and a column for each rater, with None or NaN for the gaps.
    labels : sequence, optional
        The classes, in order. Any other rating is then an error.

    Examples
    --------
    >>> ratings = fm.Ratings({"ann": [1, 2, 2], "bo": [1, 2, None], "cy": [1, 3, 2]})
    >>> ratings.n_ratings, ratings.labels.tolist()
    (8, [1, 2, 3])
    """

    __slots__ = ("_rated",)

    def __init__(self, items_by_raters: ArrayLike, labels: ArrayLike | None = None) -> None:
        self._rated = read_wide(items_by_raters, labels)

    @staticmethod
    def from_long(
        item: ArrayLike, rater: ArrayLike, rating: ArrayLike, labels: ArrayLike | None = None
    ) -> "Ratings":
        """Read a table with a row for each rating: ``ratings[item, rater] = rating``.

        It never becomes an array of items x raters. A rater may rate an item only once.

        Parameters
        ----------
        item, rater, rating : array-like of shape (N,)
            What was rated, by whom, and as what.
        labels : sequence, optional
            The classes, in order.

        Examples
        --------
        >>> fm.Ratings.from_long(["b", "b", "a"], ["ann", "bo", "bo"], [1, 1, 2]).items.tolist()
        ['a', 'b']
        """
        return _wrap(read_long(item, rater, rating, labels))

    @staticmethod
    def from_counts(items_by_classes: ArrayLike, labels: ArrayLike | None = None) -> "Ratings":
        """Read ``counts[item, class]``, the number of raters who gave an item each class.

        The raters are then unknown, so Conger's kappa and `pairwise` do not apply.

        Parameters
        ----------
        items_by_classes : array-like of shape (items, K), data frame or dict of columns
            Whole numbers. Every column is a class, even if nobody chose it.
        labels : sequence, optional
            The classes, in order. By default 0 to K - 1, or the columns' names.

        Examples
        --------
        >>> fm.brennan_prediger(fm.Ratings.from_counts([[6, 1, 0], [0, 7, 0]]))
        0.785714
        """
        return _wrap(read_counts(items_by_classes, labels))

    @property
    def items(self) -> np.ndarray:
        """The items, in the order that ``by=`` and ``clusters=`` follow: as rows, or sorted."""
        index = self._rated.index
        return read_only(self._rated.items if index is None else index.to_numpy())

    @property
    def raters(self) -> np.ndarray | None:
        """The raters, as columns or sorted; None for counts."""
        return None if self._rated.raters is None else read_only(self._rated.raters)

    @property
    def labels(self) -> np.ndarray:
        """The classes, in order."""
        return read_only(self._rated.classes.labels)

    @property
    def n_ratings(self) -> int:
        """The number of ratings that are not missing."""
        rated = self._rated
        with working_on(rated.origin):
            return int((rated.is_rating() * (1 if rated.count is None else rated.count)).sum())

    def __array__(self, *arguments: object, **options: object) -> np.ndarray:
        raise TypeError(
            "Ratings are no column of labels. Pass them alone to a coefficient of many raters, or "
            "to fm.pairwise; .to_frame() lists them."
        )

    def __reduce__(self) -> tuple[object, ...]:
        return _wrap, (self._rated.on_host(),)

    def _columns(self) -> Columns:
        rated = self._rated.on_host()
        other = cast(np.ndarray, rated.count if rated.rater is None else rated.rater)
        fields = rated.listed(rated.item, other, rated.code)
        order = np.argsort(fields[0], kind="stable")
        item, other, code = (field[order] for field in fields)
        if rated.raters is None:
            return {"item": self.items[item], "rating": self.labels[code], "count": other}
        return {"item": self.items[item], "rater": rated.raters[other], "rating": self.labels[code]}

    def _sheets(self) -> list[Sheet]:
        rated = self._rated.on_host()
        count = np.ones((1, 1), np.int64) if rated.count is None else rated.count
        code, count = rated.listed(rated.code, count)
        sizes = np.bincount(code, count, self.labels.size).astype(np.int64)
        by_whom = "" if rated.raters is None else f" by {rated.raters.size:,} raters"
        title = f"{sizes.sum():,} ratings of {rated.items.size:,} items{by_whom}"
        return [column_sheet(title, {"class": self.labels}, {"ratings": sizes})]


def _wrap(rated: Rated) -> Ratings:
    ratings = object.__new__(Ratings)
    ratings._rated = rated
    return ratings
