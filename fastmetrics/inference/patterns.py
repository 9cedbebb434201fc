"""Pool the rows that are alike in their groups, their truth, every prediction and their weight."""

from dataclasses import dataclass, replace

import numpy as np

from fastmetrics.backends.protocol import Decoder, Encoding, Job
from fastmetrics.counts.layouts import cell_index, split_index
from fastmetrics.counts.raw import RawCounts
from fastmetrics.inputs.rows import Rows
from fastmetrics.runtime.arrays import on_gpu, to_host, widen_bfloat
from fastmetrics.tables.encodings import cover, fits_dense

_MOST_MODELS = 60
_MOST_WEIGHTS = 256
_MOST_PATTERNS = 2**62


@dataclass(frozen=True)
class Patterns:
    numbers: np.ndarray  # with the codes of the groups, the truth and each model as their digits
    sizes: np.ndarray  # the rows of each
    weights: np.ndarray | None  # of each of those rows
    width: int  # the codes of a class
    models: int

    def cells_of(self, models: range) -> np.ndarray:
        """Return the cell that each pattern falls in, for each of these models."""
        group_and_truth = self.numbers // self.width**self.models
        digits = np.array([self.width ** (self.models - 1 - model) for model in models])
        return group_and_truth * self.width + self.numbers // digits[:, None] % self.width


def find_patterns(rows: Rows, job: Job, runs: np.ndarray) -> Patterns | None:
    """Count the patterns in one pass; give None if they may be as many as the rows."""
    weights, models = rows.column("sample_weight"), job.tables
    shared = [rows.truth] if weights is None else [rows.truth, weights]
    if models > _MOST_MODELS or not all(map(rows.is_shared, shared)):
        return None
    if models > 1 and rows.lacking_predictions() is not None:
        return None
    by_model = runs.reshape(models, -1, *runs.shape[1:])
    columns = [by_model[0, :, : job.truth + 1], by_model[:, :, job.truth + 1].transpose(1, 0, 2)]
    joint = replace(job, tables=1, predictions=models)
    unweighted_cells = joint.cells
    if weights is not None:
        # The bits of the weights become the keys of one more grouping.
        dtype = weights.values.dtype
        bits = np.dtype(f"i{dtype.itemsize}").newbyteorder(dtype.byteorder)
        columns.insert(0, by_model[0, :, -1:])
        decoders = (*job.decoders[:-1], Decoder(bits))
        joint = replace(joint, decoders=decoders, encodings=(Encoding(0, 1), *job.encodings))
    counted = _count(rows, joint, np.ascontiguousarray(np.concatenate(columns, axis=1)))
    if counted is None:
        return None
    first_encoding, raw = counted
    sizes = to_host(raw.values)
    numbers = np.flatnonzero(sizes) if raw.index is None else to_host(raw.index)
    sizes = sizes[numbers] if raw.index is None else sizes
    numbers = cell_index(*split_index(numbers, raw.codes[-1]), job.encodings[-1].size)
    if weights is None:
        return Patterns(numbers, sizes, None, job.encodings[-1].size, models)
    codes, numbers = np.divmod(numbers, unweighted_cells)
    own_weights = widen_bfloat(first_encoding.keys_of(codes).astype(bits).view(dtype))
    return Patterns(numbers, sizes, own_weights.astype(np.float64), job.encodings[-1].size, models)


def _count(rows: Rows, job: Job, runs: np.ndarray) -> tuple[Encoding, RawCounts] | None:
    """Only the first encoding can lack keys. They are sought in a sample, and then in every row."""
    for thorough in (False, True, True):
        if job.cells >= _MOST_PATTERNS:
            return None
        job = replace(job, layout="dense" if fits_dense(job) else "sparse")
        if job.layout == "sparse" and on_gpu(rows.truth.values):  # no quicker than the rows
            return None
        outcome = rows.plan.backend.prepare(job).count(runs, rows.sample_shape[-1], False)
        if isinstance(outcome, RawCounts):
            return job.encodings[0], outcome
        keys = None if outcome.fault else outcome.keys(0, _MOST_WEIGHTS, thorough)
        if keys is None:
            return None
        job = replace(job, encodings=(cover(keys, job.encodings[0].ignored), *job.encodings[1:]))
    return None
