"""Count rows by code, and find on the way which keys need codes."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import cast

import numpy as np

from fastmetrics.backends.protocol import Counter, Encoding, Fault, Miss
from fastmetrics.counts.layouts import check_margins_size
from fastmetrics.counts.raw import RawCounts, occurring
from fastmetrics.inputs.decisions import decided
from fastmetrics.inputs.keys import NAME_THE_SCORES
from fastmetrics.inputs.plans import Declaration, Plan, Widened, coded
from fastmetrics.inputs.rows import Rows
from fastmetrics.labels.values import canonical
from fastmetrics.runtime.arrays import to_host, widen_bfloat
from fastmetrics.runtime.hints import Label
from fastmetrics.runtime.limits import MAX_WEIGHT
from fastmetrics.tables.encodings import (
    exact,
    first_encodings,
    is_cheap,
    make_job,
    narrowed,
    overflows,
    windows_after,
)

# After a guess from a sample and one from every row, only changing rows can cause a miss.
_MOST_MISSES = 4
_INDEX_WORDS = 1 << 13
# The number of tables, a power of two for the rows of each, and whether margins suffice.
Workload = tuple[int, int, bool]


class HasNoCell(ValueError):
    """A row has a missing label or a fraction. No table can count it, though ratings can."""


def count_codes(rows: Rows, margins_suffice: bool) -> tuple[Rows, Counter, RawCounts, bytes]:
    """Return the rows as finally keyed, their counter, its counts, and which codes occur."""
    plan, runs, length = rows.plan, rows.runs(), rows.sample_shape[-1]
    workload = prod(rows.batch), 1 << prod(rows.sample_shape).bit_length() >> 1, margins_suffice
    first = plan.counters.get(workload) or _first_counter(plan, workload)
    widened = plan.widened.get(workload)
    counter, misses = first if widened is None else widened.counter, 0
    while not isinstance(outcome := counter.count(runs, length, misses > 0), RawCounts):
        if outcome.fault is not None:
            return count_codes(_mended(rows, outcome.fault), margins_suffice)
        if misses == _MOST_MISSES:
            raise RuntimeError("The input kept changing while it was being counted.")
        counter, misses = _next_counter(rows, workload, counter, outcome, misses > 0), misses + 1
    flags = occurring(outcome, counter.job.declared)
    if misses:
        _remember(plan, workload, first, counter)
    elif widened is not None:
        for start, stop in widened.upper_halves:
            if flags.find(1, start, stop) < 0:
                plan.widened.pop(workload, None)
    return rows, counter, outcome, flags


def _first_counter(plan: Plan, workload: Workload) -> Counter:
    counter = _checked(_counter(plan, workload, first_encodings(plan, *workload)))
    return plan.counters.keep(workload, counter, _size(counter))


def _remember(plan: Plan, workload: Workload, first: Counter, last: Counter) -> None:
    """Sums of weights are left out, since their last digit must not depend on earlier calls."""
    upper_halves, start = [], 0
    for guessed, needed in zip(first.job.encodings, last.job.encodings, strict=True):
        if needed.span > guessed.span or needed.listed is not None:
            upper_halves.append((start + needed.span // 2, start + needed.span))
        start += needed.size
    plan.widened.pop(workload, None)
    if not last.job.weighted:
        plan.widened.keep(workload, Widened(last, upper_halves), _size(last))


def _size(counter: Counter) -> int:
    """Roughly, the words that a counter holds. A list's index takes more than its keys do."""
    lists = [e.listed for e in counter.job.encodings if e.listed is not None]
    return len(counter.job.declared) // 8 + sum(8 * keys.size + _INDEX_WORDS for keys in lists)


def _next_counter(
    rows: Rows, workload: Workload, failed: Counter, miss: Miss, thorough: bool
) -> Counter:
    plan, job = rows.plan, failed.job
    windows = windows_after(miss, job, plan.spaces)
    if None not in windows:
        counter = _counter(plan, workload, cast(list[Encoding], windows))
        if is_cheap(counter.job):
            return counter
    tighter = narrowed(miss, job, windows, thorough)
    if None not in tighter:
        counter = _counter(plan, workload, cast(list[Encoding], tighter))
        if not overflows(counter.job):
            return counter
    arguments = [*(column.argument for column in rows.groupings), "y_true with y_pred"]
    return _checked(_counter(plan, workload, exact(miss, job, arguments)))


def _counter(plan: Plan, workload: Workload, encodings: Sequence[Encoding]) -> Counter:
    key = workload, *[(e.low, e.span, e.listed is None or e.listed.tobytes()) for e in encodings]
    counter = plan.counters.get(key)
    if counter is None:
        counter = plan.backend.prepare(make_job(plan, encodings, *workload))
        plan.counters.keep(key, counter, _size(counter))
    return counter


def _checked(counter: Counter) -> Counter:
    job = counter.job
    if job.layout == "sparse" and overflows(job):
        size = job.encodings[-1].size
        check_margins_size(job.tables * job.cells // size**2, size)
    return counter


def _mended(rows: Rows, fault: Fault) -> Rows:
    """Explain a value that kernels cannot count, or key the rows so that they can."""
    plan = rows.plan
    prediction, within = divmod(fault.run, prod(rows.run_shape))
    _, width, _ = plan.first_runs_shape
    position, _ = plan.run_columns[prediction * width + fault.column]
    column = rows.columns[position]
    values = np.broadcast_to(column.values, (*rows.run_shape, rows.sample_shape[-1]))
    run = values[tuple(map(int, np.unravel_index(within, rows.run_shape)))]
    column = decided(replace(column, values=run[fault.row : fault.row + 1]))
    stored = to_host(widen_bfloat(column.values))[0]
    value = canonical(stored if column.dictionary is None else [*column.dictionary, None][stored])
    if column.argument == "sample_weight":
        raise bad_weight("a missing value" if value is None else value)
    is_class = position >= plan.truth
    marks = plan.spaces[-1].missing_marks if is_class else ()
    if value is None or value in marks:
        where = f" in row {fault.row}" if rows.truth.values.ndim == 1 else ""
        mend = 'Pass nan_policy="omit" to drop such rows.'
        if marks:
            mend += (
                f" The text {' or '.join(map(repr, marks))} is read as missing; if it is a class, "
                "list every class in labels=."
            )
        raise (HasNoCell if is_class else ValueError)(
            f"{column.argument} has a missing value{where}. {mend}"
        )
    if is_class and isinstance(value, float) and column.dictionary is None:
        raise fractional(column.argument, value)
    if is_class and plan.declaration is not None:
        raise undeclared("y_true" if position == plan.truth else "y_pred", value, plan.declaration)
    part = slice(plan.truth, plan.predictions.stop) if is_class else slice(position, position + 1)
    columns = list(rows.columns)
    columns[part] = coded(columns[part], None, plan.ignored if is_class else None)
    return rows.with_columns(columns)


def undeclared(argument: str, label: Label, declaration: Declaration) -> ValueError:
    """A label of ``...`` is one that is no longer known."""
    listed = np.array2string(declaration.labels, separator=", ", threshold=12)
    named = "a label" if label is ... else repr(label)
    if declaration.by_scores:
        return ValueError(
            f"{argument} holds {named}, which is not among the scores' labels, {listed}. "
            f"{NAME_THE_SCORES} If it marks rows to leave out, pass it as ignore=; if it is a "
            "class that has no score, list every class in the call's own labels=."
        )
    return ValueError(
        f"{argument} holds {named}, which is not in labels={listed}. "
        "List every class in labels=, so that every row counts; to average over only some "
        "classes, list those in classes=."
    )


def fractional(argument: str, value: float) -> ValueError:
    return HasNoCell(
        f"{argument} holds {value!r}, which is not a whole number. If these are scores or "
        "probabilities, pass fm.from_scores(scores, threshold=0.5), or class_axis= if each class "
        "has one; fm.tune_thresholds finds the best cut. If they are labels, list them in labels=."
    )


def bad_weight(what: object) -> ValueError:
    return ValueError(
        f"sample_weight holds {what}; weights must be finite and not negative (and at most "
        f"{MAX_WEIGHT})."
    )
