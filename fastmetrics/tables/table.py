"""Counts with their axes named."""

from dataclasses import dataclass, field, replace

import numpy as np

from fastmetrics.counts.layouts import Counts, counts_on_host
from fastmetrics.inputs.origin import Origin, working_on
from fastmetrics.labels.classes import Classes
from fastmetrics.runtime.arrays import on_gpu
from fastmetrics.runtime.hints import Label


@dataclass(slots=True)
class Table:
    counts: Counts
    classes: Classes
    models: np.ndarray | None = None  # names the first batch axis
    groups: np.ndarray | None = None  # names the last
    rows: int = 0  # no table of the batch was counted from more
    origin: Origin | None = None  # the library in which results are wanted
    derived: bool = False  # from data that has passed a metric's checks, as a resample is
    # The position of each model and of each group, once one has been picked by name.
    by_name: tuple[dict[Label, int], ...] = field(default=(), init=False)

    def on_host(self) -> "Table":
        if not on_gpu(self.counts.values):
            return self
        with working_on(self.origin):
            return replace(self, counts=counts_on_host(self.counts))
