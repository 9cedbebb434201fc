"""Sums of many large tables, which are merged lazily, behave as if they were not."""

import pickle

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.tables import adding
from tests.support import skewed

NAMES = np.array([f"class {number}" for number in range(300)])


def tables_of(truth, guess, size, **per_row):
    for start in range(0, len(truth), size):
        part = slice(start, start + size)
        own = {name: values[part] for name, values in per_row.items()}
        yield fm.confusion_matrix(truth[part], guess[..., part], **own)


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("models", [None, 3])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_sum_is_the_table_of_all_rows(text, models, grouped):
    truth, guess = (NAMES[x] if text else x for x in skewed(30_000, 300, models=models))
    options = {"by": NAMES[np.arange(30_000) // 170]} if grouped else {}
    parts = list(tables_of(truth, guess, 500, **options))
    expected = fm.confusion_matrix(truth, guess, **options)
    backwards = 0
    for part in parts:
        backwards = part + backwards
    halves = sum(parts[:30]) + sum(parts[30:])
    assert sum(parts) == backwards == halves == pickle.loads(pickle.dumps(sum(parts))) == expected


def test_sums_that_grow_from_one_stay_apart():
    first, second, third, fourth = tables_of(*skewed(2000, 300), 500)
    common = first + second + third
    left, right = common + fourth, common + first + first
    assert (left.n, right.n, common.n) == (2000, 2500, 1500)


def test_models_that_come_and_go():
    truth, guess = skewed(900, 300)
    parts = [
        fm.confusion_matrix(truth, dict.fromkeys(names, guess)) for names in ("b", "ab", "c", "a")
    ]
    total = sum(parts)
    assert (total.models.tolist(), total.n.tolist()) == (["b", "a", "c"], [1800, 1800, 900])


def test_errors_come_at_the_addition_that_causes_them():
    truth, guess = (NAMES[x] for x in skewed(2000, 300))
    total = sum(tables_of(truth, guess, 500, by=np.arange(2000)))
    with pytest.raises(TypeError, match="by mixes"):
        total + fm.confusion_matrix(truth, guess, by=truth)
    with pytest.raises(ValueError, match="spellings"):
        total + fm.confusion_matrix(["Class 1"], ["Class 1"], by=[0])
    with pytest.raises(ValueError, match="same use of by="):
        total + fm.confusion_matrix(truth, guess)


def test_the_cells_merged_grow_linearly(monkeypatch):
    merged, total_cells = [], adding.total_cells

    def noted(batch, size, cells):
        merged.append(cells.value.size)
        return total_cells(batch, size, cells)

    monkeypatch.setattr(adding, "total_cells", noted)
    rng = np.random.default_rng(0)
    parts = list(tables_of(*rng.integers(0, 5000, (2, 400_000)), 1000))
    assert sum(parts).n == 400_000
    assert sum(merged) < 4 * 400_000
