"""The observed agreement of many raters, beside every coefficient."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fastmetrics.counts.numbering import number_values
from fastmetrics.counts.sums import sum_by
from fastmetrics.display.sheets import Columns, Displayed, Sheet, column_sheet, number_text
from fastmetrics.metrics import chance
from fastmetrics.metrics.coefficients import krippendorff_alpha
from fastmetrics.metrics.definition import Coefficient, Metric
from fastmetrics.metrics.register import resolve_metrics
from fastmetrics.metrics.terms import summed, undeclared_fraction, warn_if_no_agreement
from fastmetrics.raters.items import Items
from fastmetrics.runtime.arrays import namespace, to_host
from fastmetrics.stored import describe_labels, encode_numbers

_CHANCE_CORRECTED = ("fleiss_kappa", "conger_kappa", "gwet_ac", "brennan_prediger")
_PLAIN = resolve_metrics([*_CHANCE_CORRECTED, "krippendorff_alpha"])
_WEIGHTED = resolve_metrics(
    {f"quadratic_{name}": name for name in _CHANCE_CORRECTED}, {"weights": "quadratic"}
)
_ALPHAS = resolve_metrics(
    {
        f"{level}_alpha": partial(krippendorff_alpha, level=level)
        for level in ("ordinal", "interval")
    }
)
_OBSERVED = replace(
    _PLAIN[0], name="observed_agreement", coefficient=Coefficient(chance.none_expected)
)


@dataclass(frozen=True, repr=False, eq=False)
class AgreementReport(Displayed):
    """What `report` returns for `Ratings`. Arrays have an entry for each group, if there are any.

    Attributes
    ----------
    overall : dict of arrays
        The observed agreement, and each coefficient that suits the ratings.
    counts : dict of arrays
        The "items" that have a rating, those "rated_twice" or more, the "raters" if they are
        known, and the "ratings".
    groups : array or None
    """

    overall: Columns
    counts: Columns
    groups: np.ndarray | None

    def to_dict(self) -> dict[str, object]:
        """Return every figure and name, JSON-ready, with None for NaN."""
        figures = {
            part: {name: encode_numbers(values) for name, values in getattr(self, part).items()}
            for part in ("overall", "counts")
        }
        return {"groups": describe_labels(self.groups), **figures}

    def _columns(self) -> Columns:
        estimates = np.stack([*self.overall.values()], axis=-1).reshape(-1, len(self.overall))
        about = self.counts if self.groups is None else {"group": self.groups} | self.counts
        columns = {name: values.repeat(len(self.overall)) for name, values in about.items()}
        metric = np.tile(np.array([*self.overall], object), len(estimates))
        return columns | {"metric": metric, "estimate": estimates.ravel()}

    def _sheets(self) -> list[Sheet]:
        figures = self.counts | self.overall
        if self.groups is not None:
            return [column_sheet("", {"group": self.groups}, figures, most=32)]
        return [Sheet("", (), [[name, number_text(x.item())] for name, x in figures.items()])]


def agreement_report(items: Items, ordinal: bool) -> AgreementReport:
    groups, overall, has_warned = items.per_item.groups, {}, False
    shape = () if groups is None else groups.shape
    for metric in _suitable(items, ordinal):
        terms, totals = summed(metric, items)
        scores = terms.score(totals)
        has_warned = has_warned or warn_if_no_agreement(scores, totals)
        overall[metric.name] = scores.reshape(shape)
    counts = {name: values.reshape(shape) for name, values in _counts(items).items()}
    return AgreementReport(overall, counts, groups)


def _suitable(items: Items, ordinal: bool) -> list[Metric]:
    rated = items.rated
    if undeclared_fraction(rated.classes) is not None:
        return _ALPHAS
    graded = [*_WEIGHTED, *_ALPHAS] if ordinal or rated.classes.ordinal else []
    lacking = {"by_rater": rated.raters is None, "pairable": items.per_item.unit is not None}
    return [
        metric
        for metric in (_OBSERVED, *_PLAIN, *graded)
        if metric.coefficient and not lacking.get(metric.coefficient.sizes)
    ]


def _counts(items: Items) -> Columns:
    rated, about, xp = items.rated, items.per_item, namespace(items.profile)
    group, ratings = items.profiles.group[items.profile], items.profiles.ratings()[items.profile]
    if about.weight is not None:
        ratings = ratings * xp.asarray(about.weight > 0)
    counts = {
        name: sum_by(group, values.astype(np.int64), about.tables)
        for name, values in {"items": ratings > 0, "rated_twice": ratings > 1}.items()
    }
    if rated.rater is not None and rated.raters is not None:
        item, rater = rated.listed(rated.item, rated.rater)
        _, active = number_values((group[item] * rated.raters.size + rater)[ratings[item] > 0])
        counts["raters"] = np.bincount(active // rated.raters.size, minlength=about.tables)
    counts["ratings"] = sum_by(group, ratings, about.tables)
    return {name: to_host(values) for name, values in counts.items()}
