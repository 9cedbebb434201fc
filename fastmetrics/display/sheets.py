"""The one piece of table code behind every result's text, HTML and data frame."""

import html
import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, overload

import numpy as np

from fastmetrics.display.names import GAP, distinct_texts

if TYPE_CHECKING:
    import pandas
    import polars

Columns = dict[str, np.ndarray]
_MOST_NAMES = 5000  # among more lines, only the names that are shown are told apart


@dataclass(frozen=True)
class Sheet:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int = 1  # this many leading columns are names, set flush left
    notes: Sequence[str] = ()

    def text(self) -> str:
        from wcwidth import wcswidth

        lines = [[_printable(cell) for cell in row] for row in (self.header, *self.rows) if row]
        widths = [max(map(wcswidth, column)) for column in zip(*lines, strict=True)]

        def pad(column: int, cell: str) -> str:
            space = " " * (widths[column] - wcswidth(cell))
            return cell + space if column < self.names else space + cell

        body = ["  ".join(pad(*entry) for entry in enumerate(line)).rstrip() for line in lines]
        return "\n".join(
            filter(None, [_printable(self.title), *body, *map(_printable, self.notes)])
        )

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            sides = ["left"] * self.names + ["right"] * len(cells)
            inner = "".join(
                f'<{tag} style="text-align:{side};padding:0.2em 0.6em">{_escape(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=False)
            )
            return f"<tr>{inner}</tr>"

        title = f"<p><strong>{_escape(self.title)}</strong></p>" if self.title else ""
        head = f"<thead>{row(self.header, 'th')}</thead>" if self.header else ""
        body = "".join(row(cells, "td") for cells in self.rows)
        notes = "".join(f"<p>{_escape(note)}</p>" for note in self.notes)
        return f'{title}<table style="margin-bottom:1em">{head}<tbody>{body}</tbody></table>{notes}'


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\u3000" else repr(c)[1:-1] for c in text)


def _escape(text: str) -> str:
    # Notebooks typeset what lies between dollar signs, unless a tag splits it.
    return html.escape(_printable(text)).replace("$", "<span>$</span>")


def number_text(value: str | float) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:z.4f}" if abs(value) < 1000 or value != value else f"{value:,.1f}"


def excerpt(count: int, most: int = 20) -> list[int | None]:
    """Choose which of ``count`` entries to show; None stands for the rest."""
    if count <= most:
        return list(range(count))
    tail = most // 4
    return [*range(most - tail - 1), None, *range(count - tail, count)]


def column_sheet(
    title: str,
    names: Mapping[str, np.ndarray],
    numbers: Mapping[str, np.ndarray],
    notes: Sequence[str] = (),
    most: int = 20,
    shortens: bool = True,
) -> Sheet:
    """Lay out columns of equal length, cut to an excerpt if they are long."""
    count = len(next(iter(numbers.values())))

    shown = excerpt(count, most)
    named = (
        list(range(count)) if count <= _MOST_NAMES else [row for row in shown if row is not None]
    )
    as_texts = distinct_texts if shortens else list
    texts = [
        dict(zip(named, as_texts(column[named].tolist()), strict=True)) for column in names.values()
    ]

    def line(row: int | None) -> list[str]:
        if row is None:
            return [GAP] * (len(names) + len(numbers))
        return [own[row] for own in texts] + [
            number_text(own.item(row)) for own in numbers.values()
        ]

    cut = [f"{count:,} lines in all; .to_frame() has every one."] if count > most else []
    rows = list(map(line, shown))
    return Sheet(title, [*names, *numbers], rows, len(names), [*cut, *notes])


def grid_sheet(
    title: str,
    labels: np.ndarray,
    cell: Callable[[int, int], float],
    corner: str = "true \\ predicted",
) -> Sheet:
    """Lay out a square table whose entry at two positions is ``cell(row, column)``."""
    shown = excerpt(labels.size, 12)
    names = distinct_texts(GAP if i is None else labels.item(i) for i in shown)
    rows = [
        [name, *(GAP if i is None or j is None else number_text(cell(i, j)) for j in shown)]
        for name, i in zip(names, shown, strict=True)
    ]
    return Sheet(title, [corner, *names], rows)


class Displayed:
    """A result that prints as sheets and converts to a data frame."""

    __slots__ = ()

    def _sheets(self) -> list[Sheet]:
        raise NotImplementedError

    def _columns(self) -> Columns:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(sheet.text() for sheet in self._sheets())

    def _repr_html_(self) -> str:
        sheets = "".join(sheet.html() for sheet in self._sheets())
        return f'<div class="tex2jax_ignore mathjax_ignore">{sheets}</div>'

    @overload
    def to_frame(self, library: Literal["pandas"] = ...) -> "pandas.DataFrame": ...

    @overload
    def to_frame(self, library: Literal["polars"]) -> "polars.DataFrame": ...

    def to_frame(
        self, library: Literal["pandas", "polars"] = "pandas"
    ) -> "pandas.DataFrame | polars.DataFrame":
        """Return the result as a long data frame.

        Parameters
        ----------
        library : {"pandas", "polars"}
            The library that builds it, which must be installed.
        """
        if library not in ("pandas", "polars"):
            raise ValueError(f'library must be "pandas" or "polars", not {library!r}.')
        columns = {name: _frame_column(column, library) for name, column in self._columns().items()}
        return importlib.import_module(library).DataFrame(columns)


def _frame_column(column: np.ndarray, library: str) -> np.ndarray | list[object]:
    if column.dtype != object:
        return column
    values = column.tolist()
    tuples = [value for value in values if isinstance(value, tuple)] if library == "polars" else ()
    if len({type(part) for value in tuples for part in value}) > 1:  # its lists hold one type
        values = [tuple(map(str, x)) if isinstance(x, tuple) else x for x in values]
    mixed = len(set(map(type, values)) - {type(None)}) > 1
    return [None if value is None else str(value) for value in values] if mixed else values


def stacked(parts: Sequence[Columns]) -> Columns:
    """Put columns below one another. Where a part lacks one, it holds None."""
    names: list[str] = []
    for part in parts:
        for position, name in enumerate(part):
            if name not in names:
                names.insert(position, name)

    def column(name: str) -> np.ndarray:
        pieces = [part.get(name, np.full(len(next(iter(part.values()))), None)) for part in parts]
        alike = len({piece.dtype for piece in pieces}) == 1
        return np.concatenate(pieces, dtype=None if alike else object)

    return {name: column(name) for name in names}


def batch_columns(
    batch: tuple[int, ...], models: np.ndarray | None, groups: np.ndarray | None, which: np.ndarray
) -> Columns:
    """Name the batch entries at flat positions ``which``, by model and by group."""
    columns = {}
    per_model = 1 if groups is None else max(groups.size, 1)
    if len(batch) > (groups is not None):
        model = which // per_model
        inner = int(np.prod(batch[1:])) // per_model
        if models is not None:
            columns["model"] = models[model // max(inner, 1)]
            if inner > 1:
                columns["index"] = model % inner
        else:
            columns["model"] = model
    if groups is not None:
        columns["group"] = groups[which % per_model]
    return columns


def percent(level: float) -> str:
    return f"{100 * level:g}%"
