"""The coefficients of many raters, one item and one pair at a time, from their publications."""

from itertools import permutations

import numpy as np


def agreement_weights(labels, kind):
    grades = np.array(labels, float)
    gaps = abs(grades[:, None] - grades)
    costs = {None: gaps > 0, "linear": gaps, "quadratic": gaps**2}[kind] * 1.0
    return 1 - costs / costs.max()


def gwet_family(name, table, labels, kind=None):
    """Take a list of items, each with a rating or None from every rater."""
    weights, size = agreement_weights(labels, kind), len(labels)
    items = [[labels.index(x) for x in row if x is not None] for row in table]
    observed = np.mean(
        [np.mean([weights[pair] for pair in permutations(own, 2)]) for own in items if own[1:]]
    )

    def shares(codes):
        return np.bincount(codes, minlength=size) / len(codes)

    pooled = np.mean([shares(own) for own in items if own], axis=0)
    if name == "conger_kappa":
        raters = [
            [labels.index(x) for x in own if x is not None] for own in zip(*table, strict=True)
        ]
        by_rater = [shares(own) for own in raters if own]
        chance = np.mean([first @ weights @ second for first, second in permutations(by_rater, 2)])
    else:
        chance = {
            "fleiss_kappa": pooled @ weights @ pooled,
            "brennan_prediger": weights.mean(),
            "gwet_ac": weights.sum() / (size * (size - 1)) * (pooled @ (1 - pooled)),
        }[name]
    return (observed - chance) / (1 - chance) if chance < 1 - 1e-12 else np.nan


def alpha(table, level):
    items = [[x for x in row if x is not None] for row in table]
    items = [own for own in items if len(own) > 1]
    values = [x for own in items for x in own]

    def distance(a, b):
        if a == b or level == "nominal":
            return float(a != b)
        if level == "ordinal":
            between = sum(min(a, b) <= x <= max(a, b) for x in values)
            return (between - (values.count(a) + values.count(b)) / 2) ** 2
        return (a - b) ** 2 / ((a + b) ** 2 if level == "ratio" else 1)

    observed = sum(
        distance(*pair) / (len(own) - 1) for own in items for pair in permutations(own, 2)
    )
    expected = sum(distance(*pair) for pair in permutations(values, 2)) / (len(values) - 1)
    return 1 - observed / expected if expected else np.nan
