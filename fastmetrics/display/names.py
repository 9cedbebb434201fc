"""Shorten long names, so that they still differ."""

import re
from collections.abc import Iterable
from itertools import takewhile

GAP = "…"
_WIDEST = 32
_WIDEST_DISTINCT = 56  # for what is left of names that differ in many places
_PART = re.compile(r"[^/\\_\s,;:|-]*[/\\_\s,;:|-]*")  # a word and the marks that end it


def _in_full(label: object) -> str:
    if label is None:
        return ""
    if isinstance(label, tuple):
        return ", ".join(map(_in_full, label))
    return f"{label:g}" if isinstance(label, float) and label.is_integer() else str(label)


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width // 2 - 1] + GAP + text[-(width // 2) :]


def label_text(label: object) -> str:
    return _cut(_in_full(label), _WIDEST)


def distinct_texts(labels: Iterable[object]) -> list[str]:
    """Cut from long names the parts that all of them share. Different names stay different."""
    texts = list(map(_in_full, labels))
    short = {text for text in texts if len(text) <= _WIDEST}
    long = {text: _PART.findall(text) for text in texts if text not in short}
    if len(long) < 2:
        attempts = [{text: _cut(text, _WIDEST) for text in long}]
    else:
        shared = set.intersection(*map(set, long.values()))
        trimmed = {text: _without(parts, shared) for text, parts in long.items()}
        attempts = [trimmed, _without_common_ends(list(long))]
        if max(map(len, trimmed.values())) > _WIDEST:  # the words that differ are long themselves
            attempts.sort(key=lambda attempt: max(map(len, attempt.values())))
        attempts.insert(0, {text: _cut(own, _WIDEST_DISTINCT) for text, own in attempts[0].items()})
    for shortened in attempts:
        if len(set(shortened.values()) - short) == len(long):
            return [shortened.get(text, text) for text in texts]
    return texts


def _without(parts: list[str], shared: set[str]) -> str:
    marked = "".join("\0" if part in shared else part for part in parts if part)
    return re.sub(r"[/\\_\s,;:|-]*\0+", GAP, marked)


def _without_common_ends(texts: list[str]) -> dict[str, str]:
    start = _common_length(texts)
    end = _common_length([text[start:][::-1] for text in texts])
    return {
        text: GAP * (start > 0) + text[start : len(text) - end] + GAP * (end > 0) for text in texts
    }


def _common_length(texts: list[str]) -> int:
    agreeing = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return sum(1 for _ in agreeing)
