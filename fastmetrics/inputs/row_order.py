"""Notice pandas inputs that hold the same rows in different orders.

Rows pair by position, while pandas pairs them by index. Where the two disagree, either could be
meant.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastmetrics.inputs.column import Column


def check_row_order(columns: Sequence[Column]) -> None:
    indexed = []
    for column in columns:
        if column.index is not None:
            indexed.append(column)
    if len(indexed) < 2:
        return
    indexes = [column.index for column in indexed]
    if _all_equal(indexes):
        return
    if all(index.dtype.kind == "i" and len(index) for index in indexes):
        highest = {id(index): index.max() for index in indexes}
        if len(set(highest.values())) == len(highest):  # unrelated, and no need to hash them
            return
    check_fingerprints([column.argument for column in indexed], fingerprints(indexes))


def _all_equal(indexes: Sequence[Any]) -> bool:
    return all(index is indexes[0] or index.equals(indexes[0]) for index in indexes)


def fingerprints(indexes: Sequence[Any], partition: int = 0) -> np.ndarray:
    """Hash each index twice, as (indexes, 2): without regard to its order, and with it.

    The hashes of partitions add up, and a partition whose indexes all agree adds nothing.
    """
    hashes = np.zeros((len(indexes), 2), np.uint64)
    if _all_equal(indexes):
        return hashes
    for row, index in enumerate(indexes):
        if index.dtype.kind in "iu":
            index = index.astype(np.int64)
        elif hasattr(index, "as_unit"):
            index = index.as_unit("us")
        entries = sys.modules["pandas"].util.hash_pandas_object(index, index=False).to_numpy()
        places = np.arange(entries.size, dtype=np.uint64) + np.uint64(partition << 32)
        hashes[row] = entries.sum(), entries @ sys.modules["pandas"].util.hash_array(places)
    return hashes


def check_fingerprints(arguments: Sequence[str], hashes: np.ndarray) -> None:
    first_with: dict[int, tuple[str, int]] = {}
    for argument, (entries, order) in zip(arguments, hashes.tolist(), strict=True):
        earlier, earlier_order = first_with.setdefault(entries, (argument, order))
        if order != earlier_order:
            raise ValueError(
                f"{earlier} and {argument} have the same index in different orders, but rows pair "
                f"by position. To pair them by index, pass {argument}.reindex({earlier}.index); "
                f"to pair them by position, pass {argument}.to_numpy()."
            )
