"""Share a bootstrap's units out among blocks."""

import numpy as np

from fastmetrics.backends.protocol import BLOCK_BITS, Backend, Blocks, Segments

_NO_POOLS = np.empty(0, np.int64)


def make_blocks(
    rows: np.ndarray, pool_strata: np.ndarray = _NO_POOLS, pool_sizes: np.ndarray = _NO_POOLS
) -> tuple[Blocks, np.ndarray]:
    """Take the single rows in each stratum, and any pools; also return each stratum's draws."""
    # Widths that are powers of two let random bits pick a unit exactly evenly.
    widths = np.arange(BLOCK_BITS, -1, -1)
    repeats = rows[:, None] >> widths
    repeats[:, 1:] &= 1
    owner, which = np.divmod(np.repeat(np.arange(repeats.size), repeats.ravel()), widths.size)
    owner = np.concatenate([pool_strata, owner])
    order = np.argsort(owner, kind="stable")
    bits = np.concatenate([np.zeros_like(pool_sizes), widths[which]])[order]
    mass = np.concatenate([pool_sizes, 1 << widths[which]])[order]
    first = np.searchsorted(owner[order], np.arange(rows.size + 1))
    before = np.concatenate([[0], mass.cumsum()])
    share = mass / (before[first[1:]][owner[order]] - before[:-1])
    start = np.concatenate([[0], (1 << bits).cumsum()])
    return Blocks(first, share, bits, start, int(start[-1])), np.diff(before[first])


def moved[Lists: (Blocks, Segments)](lists: Lists, backend: Backend) -> Lists:
    """Move every array, but not the count that ends them, to a back end."""
    return type(lists)._make([*map(backend.asarray, lists[:-1]), lists[-1]])
