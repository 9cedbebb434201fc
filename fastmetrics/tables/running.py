"""A running total: counts by code, which batches are added to where they are."""

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.backends import REPORT_WORDS
from fastmetrics.backends.protocol import IRREGULAR, MISSING, Adder, Culprit, Encoding, Job, Totals
from fastmetrics.counts.raw import RawCounts
from fastmetrics.counts.sums import merge_equal, without_dropped
from fastmetrics.inputs.origin import working_on
from fastmetrics.inputs.plans import Plan
from fastmetrics.inputs.rows import Rows
from fastmetrics.runtime.arrays import Array, cupy, is_capturing, namespace, on_gpu
from fastmetrics.tables.encodings import make_job
from fastmetrics.tables.from_rows import label_counts
from fastmetrics.tables.search import bad_weight, undeclared
from fastmetrics.tables.table import Table

if TYPE_CHECKING:
    from cupy.cuda import Event

_MOST_BINS = 1 << 25
# Piled cells are merged once they outnumber those merged before, and this. A GPU must then wait.
_FEWEST_MERGED_ON_HOST, _FEWEST_MERGED_ON_GPU = 1 << 20, 1 << 26
_CELLS_PER_PILE = 64  # a pile's own overhead, in cells


def declared_encoding(plan: Plan) -> Encoding | None:
    """Give codes to the declared labels and no others, so that the kernel finds every stray."""
    space = plan.spaces[-1]
    if space.declared is None or not space.declared.size:
        return None
    keys = np.sort(space.declared)
    if int(keys[-1]) - int(keys[0]) < keys.size:
        return Encoding(int(keys[0]), keys.size, None, space.ignored, closed=True)
    return Encoding(0, keys.size, keys, space.ignored, closed=True)


def job_for(rows: Rows, encoding: Encoding) -> Job:
    samples = 1 << rows.samples.bit_length() >> 1
    return make_job(rows.plan, [encoding], len(rows.plan.predictions), samples, False)


def prepare_adder(plan: Plan, job: Job, dense: bool) -> Adder:
    if plan.gpu is not None and is_capturing():
        raise RuntimeError(
            "The first update of a kind sets up memory, which a CUDA graph must not record. "
            "Update once with such a batch, and reset, before the capture."
        )
    return plan.backend.prepare_adder(job, dense)


def has_bins(job: Job) -> bool:
    return job.tables * job.cells <= _MOST_BINS


def new_totals(plan: Plan, job: Job) -> Totals:
    xp, bins = np if plan.gpu is None else cupy(), job.tables * job.cells * has_bins(job)
    zeros = xp.zeros(2 * bins, np.float64) if job.weighted else xp.zeros(bins, np.int64)
    return Totals(zeros, [], xp.zeros(REPORT_WORDS, np.int64))


@dataclass(slots=True, eq=False)
class Running:
    """The plan and the job are those of any one of its batches, and say what the codes mean."""

    plan: Plan
    job: Job
    models: np.ndarray | None
    totals: Totals
    rows: int = 0
    # A CUDA graph replays an adder's launch long after the update, and reads its memory then.
    captured: list[Adder] = field(default_factory=list)
    _merged_rows: int = 0
    _borrowed: deque[tuple["Event", Rows]] = field(default_factory=deque)

    def hold_until_read(self, rows: Rows) -> None:
        """Keep a batch's arrays alive until the GPU has passed the work that is queued now."""
        while self._borrowed and self._borrowed[0][0].done:
            self._borrowed.popleft()
        self._borrowed.append((cupy().cuda.get_current_stream().record(), rows))

    def merge_if_due(self) -> None:
        piles = self.totals.piles
        waiting = (self.rows - self._merged_rows) * self.job.tables + _CELLS_PER_PILE * len(piles)
        fewest = _FEWEST_MERGED_ON_HOST if self.plan.gpu is None else _FEWEST_MERGED_ON_GPU
        if waiting > max(piles[0][0].size * (self._merged_rows > 0), fewest):
            self.plan.backend.find_culprit(self.totals)  # for its wait on every stream
            piles[:], self._merged_rows = [_merged(piles)], self.rows

    def clear(self) -> None:
        with working_on(self.plan.origin):
            self.totals.bins.fill(0)
            self.totals.report.fill(0)
        self.totals.piles.clear()
        self.rows = self._merged_rows = 0

    def empty_table(self) -> Table:
        nothing = np.empty(0, np.int64)
        return self._labelled(nothing.astype(self.totals.bins.dtype), nothing, 0)

    def table(self) -> Table:
        """Return a copy of the counts so far, or raise for a value that could not be counted."""
        bins, piles, _ = self.totals
        with working_on(self.plan.origin):
            if culprit := self.plan.backend.find_culprit(self.totals):
                raise late_error(self.plan, culprit)
            if piles:
                cells, amounts = _merged(piles)
                return self._labelled(amounts, cells, self.rows)
            if not bins.size:
                return self.empty_table()
            amounts = bins[::2] + bins[1::2] if self.job.weighted else bins.copy()
            rows = self.rows
            if on_gpu(bins):  # a graph's replays add rows that the host never saw
                rows = max(rows, int(amounts.any() if self.job.weighted else amounts.sum()))
            return self._labelled(amounts, None, rows)

    def _labelled(self, amounts: Array, cells: Array | None, rows: int) -> Table:
        codes = np.array([self.job.encodings[0].size])
        raw = RawCounts("dense" if cells is None else "sparse", codes, amounts, cells)
        return label_counts(self.plan, self.job, raw, self.models, rows)


def _merged(piles: list[tuple[Array, Array | None]]) -> tuple[Array, Array]:
    xp = namespace(piles[0][0])
    amounts = [xp.ones(cells.size, np.int64) if own is None else own for cells, own in piles]
    cells = np.concatenate([cells for cells, _ in piles])
    return merge_equal(*without_dropped(cells, np.concatenate(amounts)))


def late_error(plan: Plan, culprit: Culprit) -> ValueError:
    argument, key = culprit
    if argument == "sample_weight":
        error = bad_weight("a bad value")
    elif key == MISSING:
        error = ValueError(
            f'{argument} has a missing value. Pass nan_policy="omit" to drop such rows.'
        )
    elif key == IRREGULAR:
        error = ValueError(
            f"{argument} holds a number that is no label. If it holds scores, pass "
            "fm.from_scores(scores, threshold=0.5)."
        )
    else:
        assert plan.declaration is not None
        # Each batch has its own keys for labels that are not numbers.
        is_number = plan.spaces[-1].vocabulary is None
        error = undeclared(argument, key if is_number else ..., plan.declaration)
    error.add_note("This was in an earlier batch, which the GPU had not yet read. Reset to go on.")
    return error
