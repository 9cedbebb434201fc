"""Matplotlib figures. Users' text is drawn as it is, never as mathematics."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastmetrics.display.names import distinct_texts

if TYPE_CHECKING:
    from matplotlib.axes import Axes


LITERAL = {"parse_math": False, "usetex": False}
_INK, MUTED, _ACCENT = "#1f5fa8", "#9aa3ad", "#c4491f"
_PIXELS = 200
_ROW_INCHES, _LEAST_ROW_INCHES = 0.21, 0.14  # for a row of a forest plot, and for its name
_MOST_NAMED = 250


def axes_of(ax: "Axes | None", size: tuple[float, float]) -> "Axes":
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError("Plots need Matplotlib: `pip install matplotlib`.") from None
    return pyplot.subplots(figsize=size, layout="constrained")[1]


def heat_map(
    ax: "Axes | None",
    labels: np.ndarray,
    true: np.ndarray,
    predicted: np.ndarray,
    counts: np.ndarray,
    normalize: str | None,
) -> "Axes":
    """Draw occupied cells. Past a few hundred classes, neighbouring ones share a square."""
    size = labels.size
    merge = -(-size // _PIXELS)
    side = -(-size // merge)
    image: np.ndarray = np.bincount(true // merge * side + predicted // merge, counts, side * side)
    image = image.reshape(side, side)
    if normalize is not None:
        totals = image.sum({"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
        image = image / np.where(totals > 0, totals, 1)
    ax = axes_of(ax, (4.6, 3.8) if size < 5 else (6.6, 5.6))
    from matplotlib.colors import LogNorm

    # Among many classes, errors are too faint to see beside the diagonal on a linear scale.
    norm = LogNorm() if size > 30 and image.any() else None
    edge = side * merge - 0.5
    drawn = ax.imshow(
        image, cmap="Blues" if norm is None else "viridis_r", norm=norm,
        vmin=0 if norm is None else None, extent=(-0.5, edge, edge, -0.5), interpolation="nearest",
    )  # fmt: skip
    meaning = {"true": "share of the true class", "pred": "share of the predicted class"}
    legend = "count" if normalize is None else meaning.get(normalize, "share of all rows")
    ax.figure.colorbar(drawn, ax=ax, label=legend + (f" ({merge} classes a square)" * (merge > 1)))
    _name_both_axes(ax, labels)
    ax.set(xlabel="predicted", ylabel="true")
    for (row, column), value in np.ndenumerate(image if size <= 12 else image[:0]):
        whole = normalize is None and (value == int(value) or value >= 1000)
        text = f"{value:,.0f}" if whole else f"{value:.2f}"
        _write_in_square(ax, (column, row), text, size, is_dark=value > 0.55 * image.max())
    return ax


def _name_both_axes(ax: "Axes", labels: np.ndarray) -> None:
    ticks = range(0, labels.size, 1 if labels.size <= 30 else -(-labels.size // 10))
    names = distinct_texts(map(labels.item, ticks))
    slanted = max(map(len, names)) * len(names) > 40
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    ax.set_xticks(ticks, names, **LITERAL, **slant)
    ax.set_yticks(ticks, names, **LITERAL)


def _write_in_square(
    ax: "Axes", place: tuple[int, int], text: str, squares: int, is_dark: bool
) -> None:
    colour, points = "white" if is_dark else "black", min(10, 400 / squares / (len(text) + 1))
    ax.text(*place, text, ha="center", va="center", color=colour, fontsize=points)


def pair_map(ax: "Axes | None", raters: np.ndarray, scores: np.ndarray, name: str) -> "Axes":
    """Draw each pair's score. A rater's own is left blank, so that it does not set the scale."""
    size = raters.size
    ax = axes_of(ax, (4.6, 3.8) if size < 5 else (6.6, 5.6))
    shown = np.ma.masked_where(np.eye(size, dtype=bool) | ~np.isfinite(scores), scores)
    drawn = ax.imshow(shown, cmap="Blues", interpolation="nearest")
    ax.figure.colorbar(drawn, ax=ax).set_label(name, **LITERAL)
    _name_both_axes(ax, raters)
    for (row, column), score in np.ma.ndenumerate(shown if size <= 12 else shown[:0]):
        _write_in_square(ax, (column, row), f"{score:z.2f}", size, is_dark=drawn.norm(score) > 0.55)
    return ax


def histogram(
    ax: "Axes | None",
    scores: np.ndarray,
    estimate: float,
    low: float,
    high: float,
    name: str,
    level: str,
) -> "Axes":
    ax = axes_of(ax, (6, 3.4))
    scores = scores[np.isfinite(scores)]
    ax.axvspan(low, high, color=_INK, alpha=0.12, lw=0, label=f"{level} interval")
    if scores.size:
        ax.hist(scores, 50, range=(min(low, scores.min()), max(high, scores.max())), color=_INK)
    ax.axvline(estimate, color=_ACCENT, label=f"estimate {estimate:.4f}")
    ax.set_xlabel(name, **LITERAL)
    ax.set_ylabel("resamples")
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def forest(
    ax: "Axes | None",
    names: Sequence[str],
    estimate: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    title: str,
    in_running: np.ndarray | None = None,
    corrected: np.ndarray | None = None,
) -> "Axes":
    """Draw one interval a row, from the top down. Of rows that are too close, some are named."""
    count, longest = len(names), max(map(len, names), default=0)
    ax = axes_of(ax, (5.2 + 0.085 * max(longest, 14), 1.4 + _ROW_INCHES * min(count, _MOST_NAMED)))
    inches = ax.get_position().height * ax.figure.bbox.height / ax.figure.dpi
    rows, step = np.arange(count), max(int(np.ceil(count * _LEAST_ROW_INCHES / inches)), 1)
    width = 0.6 if step > 1 else 1.8
    kinds: list[tuple[slice | np.ndarray, str, str | None]] = [(slice(None), _INK, None)]
    if in_running is not None:
        kinds = [(in_running, _INK, "could be best"), (~in_running, MUTED, "ruled out")]
    ends = np.array([low, high, estimate])
    finite = ends[np.isfinite(ends)]
    low, high = (x.clip(finite.min(), finite.max()) if finite.size else x for x in (low, high))
    for chosen, colour, legend in kinds:
        if rows[chosen].size:
            ax.hlines(rows[chosen], low[chosen], high[chosen], color=colour, lw=width, alpha=0.7)
            ax.plot(estimate[chosen], rows[chosen], "o", color=colour, ms=2.5 * width, label=legend)
    for end, infinity, marker, at in ((ends[0], -np.inf, "<", low), (ends[1], np.inf, ">", high)):
        if (unbounded := end == infinity).any():
            ax.plot(at[unbounded], rows[unbounded], marker, color=MUTED, ms=2.5 * width)
    if corrected is not None:
        ax.plot(corrected, rows, "|", color=_ACCENT, ms=5 * width, mew=width, label="on fresh rows")
    ax.set_yticks(rows[::step], names[::step], **LITERAL)
    ax.set_ylim(count - 0.4, -0.6)
    ax.set_xlabel(title, **LITERAL)
    ax.locator_params(axis="x", nbins=5)
    ax.tick_params(axis="x", labeltop=inches > 9)
    ax.grid(axis="x", alpha=0.3)
    ax.spines[["top", "right"]].set_visible(False)
    if in_running is not None:
        above = 1 + (0.25 if inches > 9 else 0) / inches
        ax.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, above))
    return ax
