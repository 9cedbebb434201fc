"""A twin of the library in plain Python and exact fractions, sharing no code with it."""

from collections import Counter
from fractions import Fraction
from math import nan, sqrt


def cells(truth, guess, weights=None, ignore=None):
    """Count (true, predicted) pairs, leaving out ignored rows and rows with a missing value."""
    counts = Counter()
    for row, (t, p) in enumerate(zip(truth, guess, strict=True)):
        if t is not None and p is not None and t == t and p == p and t != ignore:
            counts[t, p] += 1 if weights is None else Fraction(float(weights[row]))
    return counts


def table(counts, labels):
    return [[float(counts.get((t, p), 0)) for p in labels] for t in labels]


def _four(counts, label):
    found = Counter()
    for (t, p), count in counts.items():
        found[t == label, p == label] += count
    return found[True, True], found[False, True], found[True, False], found[False, False]


def _ratio(top, bottom, otherwise=nan):
    return Fraction(top) / bottom if bottom else otherwise


def _markedness(tp, fp, fn, tn):
    if not tp + fp + fn:
        return nan
    return _ratio(tp, tp + fp) + _ratio(tn, tn + fn) - 1 if tp + fp and tn + fn else 0


PER_CLASS = {
    "recall": lambda tp, fp, fn, tn: _ratio(tp, tp + fn),
    "specificity": lambda tp, fp, fn, tn: _ratio(tn, tn + fp),
    "precision": lambda tp, fp, fn, tn: _ratio(tp, tp + fp, 0 if fn else nan),
    "negative_predictive_value": lambda tp, fp, fn, tn: _ratio(tn, tn + fn, 0 if fp else nan),
    "f1": lambda tp, fp, fn, tn: _ratio(2 * tp, 2 * tp + fp + fn),
    "jaccard": lambda tp, fp, fn, tn: _ratio(tp, tp + fp + fn),
    "informedness": lambda tp, fp, fn, tn: _ratio(tp, tp + fn) + _ratio(tn, tn + fp) - 1,
    "markedness": _markedness,
}


def sizes(counts, side):
    found = Counter()
    for pair, count in counts.items():
        found[pair[side]] += count
    return +found


def averaged(name, counts, average, labels):
    formula, actual = PER_CLASS[name], sizes(counts, 0)
    if name in ("informedness", "markedness") and len(actual) < 2:
        return [nan] * len(labels) if average is None else nan
    if average is None:
        return [float(formula(*_four(counts, label))) for label in labels]
    if not actual:
        return nan
    if average == "micro":
        fours = [_four(counts, label) for label in actual | sizes(counts, 1)]
        return float(formula(*map(sum, zip(*fours, strict=True))))
    shares = actual if average == "weighted" else dict.fromkeys(actual, 1)
    total = sum(share * formula(*_four(counts, label)) for label, share in shares.items())
    return float(total / sum(shares.values()))


def kappa(counts, power=0, pooled=False):
    first, second = sizes(counts, 0), sizes(counts, 1)
    n = sum(first.values())
    if pooled:
        first = second = {label: Fraction(size) / 2 for label, size in (first + second).items()}

    def cost(t, p):
        return abs(Fraction(t) - Fraction(p)) ** power if power else int(t != p)

    observed = sum(count * cost(*pair) for pair, count in counts.items())
    chance = sum(a * b * cost(t, p) for t, a in first.items() for p, b in second.items())
    return float(1 - _ratio(observed * n, chance))


def accuracy(counts):
    return float(_ratio(sum(c for (t, p), c in counts.items() if t == p), sum(counts.values())))


def matthews(counts):
    actual, called = sizes(counts, 0), sizes(counts, 1)
    if len(actual) < 2 or len(called) < 2:
        return nan if len(actual) < 2 else 0.0
    n, right = sum(actual.values()), sum(c for (t, p), c in counts.items() if t == p)
    top = n * right - sum(size * called[label] for label, size in actual.items())
    spreads = [n * n - sum(size * size for size in side.values()) for side in (actual, called)]
    return sqrt(Fraction(top * top) / (spreads[0] * spreads[1])) * (1 if top > 0 else -1)
