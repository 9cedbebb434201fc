"""Sizes past which a call is refused. docs/limits.md states them for users."""

MAX_LABELS = 1 << 21
MAX_DENSE_CELLS = 1 << 27
MAX_TABLES_BY_CLASSES = 1 << 25
MAX_RESAMPLED_SCORES = 1 << 28
MAX_NEARBY_WORK = 1 << 30  # tables x classes, for a jackknife or finite differences
MAX_SCORE_METHOD_CELLS = 1 << 20  # values x classes x classes
MAX_COMPARED_MODELS = 5000
MAX_PAIRED_RATERS = 5000
MAX_RATINGS_OF_AN_ITEM = 1 << 31
MAX_SORTED_ROWS = 2**31 - 1
MAX_CURVE_ENTRIES = 1 << 30  # rows x models x classes, in an interval on an area
MAX_CUT_CLASSES = 1024
# Weights inside this range can be summed and told from zero without overflow or underflow.
MIN_WEIGHT = 1e-280
MAX_WEIGHT = 1e280
MAX_TOTAL_WEIGHT = 1e300
# From here on float64 skips integers, so formulas must give counts the care that weights get.
MAX_EXACT_COUNT = 1 << 53


def too_many_labels(argument: str) -> ValueError:
    return ValueError(
        f"{argument} holds more than {MAX_LABELS:,} distinct values, which is the limit. "
        "Were row ids or scores passed by mistake?"
    )
