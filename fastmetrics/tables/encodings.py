"""Choose how to give keys their codes, and how to lay out the counts.

A window of consecutive keys is the quickest encoding, and a list of keys is the smallest.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fastmetrics.backends.protocol import IRREGULAR, Encoding, Job, Miss
from fastmetrics.inputs.keys import KeySpace
from fastmetrics.inputs.plans import Plan
from fastmetrics.runtime.limits import MAX_LABELS, MAX_TABLES_BY_CLASSES, too_many_labels

_FIRST_GROUPS = 16
_SMALL_WINDOW = 16  # gaps cost nothing in one this narrow
_ROOMY_WINDOW = 32  # a wider one is narrowed, if another has to be widened
_STEPS_PER_DOUBLING = 8  # windows come in few sizes, so that their counters can be reused
_FEW_KEYS = 256
_FEW_ROWS = 1 << 12
_CHEAP_BINS = 1 << 14
_DENSE_BINS = 1 << 24


def make_job(
    plan: Plan, encodings: Sequence[Encoding], tables: int, samples: int, margins_suffice: bool
) -> Job:
    declared = np.zeros(sum(encoding.size for encoding in encodings), bool)
    classes, keys = encodings[-1], plan.spaces[-1].declared
    if keys is not None:
        codes = np.flatnonzero(np.isin(classes.keys_of(np.arange(classes.span)), keys))
        declared[-classes.size :][codes] = classes.keys_of(codes) != classes.ignored
    dense = Job(
        plan.decoders, tuple(encodings), plan.omit, tables, samples, "dense", declared.tobytes()
    )
    margins_fit = margins_suffice and tables * encodings[-1].size <= MAX_TABLES_BY_CLASSES
    if margins_fit and (not fits_dense(dense) or plan.backend.prefers_margins(dense)):
        return replace(dense, layout="margins")
    return dense if fits_dense(dense) else replace(dense, layout="sparse")


def fits_dense(job: Job) -> bool:
    bins, rows = job.tables * job.cells, job.tables * job.samples
    well_used = job.cells <= max(4 * job.samples, _SMALL_WINDOW**2) or bins <= _CHEAP_BINS
    return well_used and bins <= max(_DENSE_BINS, min(rows // 2, 4 * _DENSE_BINS))


def first_encodings(plan: Plan, tables: int, samples: int, margins_suffice: bool) -> list[Encoding]:
    """Allow for the keys that are usual. Any others make the count stop, and say what it met."""
    encodings = [_first_encoding(space, _FIRST_GROUPS) for space in plan.spaces[:-1]]
    for encoding in encodings:
        tables, samples = tables * encoding.size, samples // encoding.size
    span = plan.backend.first_span(plan.decoders, tables, samples, margins_suffice)
    return [*encodings, _first_encoding(plan.spaces[-1], span)]


def _first_encoding(space: KeySpace, span: int) -> Encoding:
    if space.declared is not None:
        return cover(np.sort(space.declared), space.ignored, _SMALL_WINDOW)._replace(closed=True)
    if space.vocabulary is not None:
        span = max(min(span, space.vocabulary.size), 1)
    elif space.all_boolean:
        span = 2
    return Encoding(0, span, None, space.ignored)


def cover(keys: np.ndarray, ignored: int | None, widest: int = 0) -> Encoding:
    """Encode sorted, distinct keys: by a window if it is at most that wide, or is well filled."""
    if not keys.size:
        return Encoding(0, 1, None, ignored)
    span = int(keys[-1]) - int(keys[0]) + 1
    if span <= max(widest, min(keys.size * 3 // 2, MAX_LABELS)):
        return Encoding(int(keys[0]), span, None, ignored)
    return Encoding(0, keys.size, keys, ignored)


def windows_after(miss: Miss, job: Job, spaces: Sequence[KeySpace]) -> list[Encoding | None]:
    """Widen each window to the extremes that were met; give None where those are too far apart."""
    widest = min(max(_FEW_ROWS, 32 * job.samples), MAX_LABELS)
    return [
        _window(encoding, space, low, high, widest)
        for encoding, space, (low, high) in zip(job.encodings, spaces, miss.extremes, strict=True)
    ]


def _window(
    encoding: Encoding, space: KeySpace, low: int, high: int, widest: int
) -> Encoding | None:
    still_fits = (
        encoding.listed is None and encoding.low <= low and high < encoding.low + encoding.span
    )
    span = high - low + 1
    is_roomy = encoding.span > max(_ROOMY_WINDOW, 4 * span)
    if encoding.closed or (still_fits and not is_roomy) or high < low:
        return encoding
    if space.vocabulary is not None and space.vocabulary.size <= 8 * span:
        return Encoding(0, space.vocabulary.size, None, encoding.ignored)
    # The extremes may come from a sample, so leave some room beyond them.
    room, step = span // 32, max((1 << span.bit_length() - 1) // _STEPS_PER_DOUBLING, 1)
    start = 0 if 0 <= low <= span // 4 else (low - room) // step * step
    stop = ((high + room) // step + 1) * step
    if space.vocabulary is not None:
        start, stop = max(start, 0), min(stop, space.vocabulary.size)
    if span > widest or start <= IRREGULAR or stop >= 2**63:
        return None
    return Encoding(start, stop - start, None, encoding.ignored)


def is_cheap(job: Job) -> bool:
    """Whether the job's empty bins cost too little to be worth a look at which keys occur."""
    rows = job.tables * job.samples
    if job.layout == "sparse":
        return rows < _FEW_ROWS and not overflows(job)
    return job.tables * job.bins <= max(_CHEAP_BINS, rows // 4)


def overflows(job: Job) -> bool:
    return job.tables * job.cells >= 2**63


def narrowed(
    miss: Miss, job: Job, windows: Sequence[Encoding | None], thorough: bool
) -> list[Encoding | None]:
    """Put a tighter encoding in place of each window whose keys seem to be few."""
    tighter = list(windows)
    for number, encoding in enumerate(job.encodings):
        keys = None if encoding.closed else miss.keys(number, _FEW_KEYS, thorough)
        if keys is not None:
            tighter[number] = _cover_few(keys, encoding, windows[number], thorough)
    return tighter


def _cover_few(
    keys: np.ndarray, encoding: Encoding, window: Encoding | None, are_all: bool
) -> Encoding:
    """Keys from a sample stand for others like them, such as the rarer of 0, 1, 2 or 0, 10, 20."""
    if are_all or keys.size < 3 or window is None:
        return cover(keys, encoding.ignored)
    gaps = np.diff(keys)
    spacing = int(np.gcd.reduce(gaps))
    if np.count_nonzero(gaps == spacing) < gaps.size // 4:
        return cover(keys, encoding.ignored)
    if spacing == 1 and keys[-1] - keys[0] >= _SMALL_WINDOW:
        return window
    return cover(np.arange(keys[0], keys[-1] + 1, spacing), encoding.ignored)


def exact(miss: Miss, job: Job, arguments: Sequence[str]) -> list[Encoding]:
    """Encode just the keys that occur, which takes a look at every row."""
    encodings = list(job.encodings)
    for number, encoding in enumerate(job.encodings):
        if not encoding.closed:
            keys = miss.keys(number, MAX_LABELS, thorough=True)
            if keys is None:
                raise too_many_labels(arguments[number])
            encodings[number] = cover(keys, encoding.ignored)
    return encodings
