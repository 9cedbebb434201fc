"""Text that probably is not the class it seems: a mark for a gap, or another class's spelling."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from functools import lru_cache

# "None" is often an answer, "Na" is sodium and "Nan" a name, so these are matched by case.
_MISSING_MARKS = frozenset(
    {"", "NA", "na", "N/A", "n/a", "N/a", "#N/A", "<NA>", "nan", "NaN", "NAN", "NaT"}
    | {"null", "Null", "NULL", "\\N"}
)
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_CLOSING_MARKS = ".。!,;"
_QUOTES = "\"'“”‘’"  # noqa: RUF001
# An exponent needs a point and a sign, so that hexadecimal ids such as "1e3" stay text.
_NUMBER = re.compile(r"[+-]?(\d+|(\d+\.\d*|\.\d+)(e[+-]\d{1,3})?)", re.ASCII)


def _as_seen(text: str) -> str:
    """Drop the differences that a reader cannot see, and those of letter width."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return text.strip()


def marks_missing(text: str) -> bool:
    return _as_seen(text) in _MISSING_MARKS


@lru_cache(1 << 14)
def _meaning(label: Hashable) -> Hashable:
    """Return what all spellings of a label share."""
    if isinstance(label, tuple):
        return tuple(map(_meaning, label))
    if not isinstance(label, str):
        return label
    text = " ".join(_as_seen(label).casefold().split())
    bare = text.lstrip(_QUOTES).rstrip(_CLOSING_MARKS + _QUOTES + " ")
    if not any(map(str.isalnum, bare)):  # in part-of-speech tags, punctuation is the label
        return text
    return Decimal(bare) if _NUMBER.fullmatch(bare) else bare


def check_spellings(labels: Sequence[Hashable], distinct: Iterable[Iterable[Hashable]]) -> None:
    """Refuse two spellings of one label, unless one of the ``distinct`` lists holds both."""
    meanings = list(map(_meaning, labels))
    if len(set(meanings)) == len(labels):
        return
    spellings: dict[Hashable, list[Hashable]] = {}
    for label, meaning in zip(labels, meanings, strict=True):
        spellings.setdefault(meaning, []).append(label)
    known = [set(listed) for listed in distinct]
    for alike in spellings.values():
        if len(alike) > 1 and not any(listed.issuperset(alike) for listed in known):
            shown = " and ".join(map(repr, alike[:5]))
            raise ValueError(
                f"The labels {shown} look like spellings of one class. If they are, clean the "
                "text so that they match; if they are different classes, list every class in "
                "labels=."
            )
