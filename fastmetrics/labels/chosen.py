"""The classes that ``classes=`` picks for an average."""

import numpy as np

from fastmetrics.labels.classes import Classes
from fastmetrics.labels.spelling import check_spellings
from fastmetrics.labels.values import positions, read_labels
from fastmetrics.runtime.hints import ArrayLike


class ChosenClasses:
    """A sample may lack some of them, as a fold may lack a rare tag."""

    def __init__(self, classes: ArrayLike) -> None:
        self.labels = read_labels(classes, "classes")
        if not self.labels.size:
            raise ValueError("classes is empty; list at least one, or leave it out.")

    def places(self, classes: Classes) -> np.ndarray:
        """Return each one's place in a table, or -1."""
        return positions(self.labels, classes.labels)

    def flags(self, classes: Classes) -> np.ndarray:
        return positions(classes.labels, self.labels) >= 0

    def check(self, classes: Classes) -> None:
        lacking, known = self.labels[self.places(classes) < 0].tolist(), classes.labels.tolist()
        if len(lacking) == self.labels.size:
            raise ValueError(
                f"None of classes={lacking[:12]} is among the labels, {known[:12]}. If the data "
                "may lack them all, list every class in labels=."
            )
        if lacking:
            check_spellings(known + lacking, [known, lacking])
