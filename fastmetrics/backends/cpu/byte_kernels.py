"""Counting for one-byte labels of a few classes, 64 rows to a machine word.

Each class becomes a bit mask over the rows, and a cell is the number of bits that the masks of
its two classes share. Nothing is scattered, so skew costs nothing.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding
from numba import int64, uint8, uint64

from fastmetrics.backends.cpu.kernels import SPAN_TYPES
from fastmetrics.backends.cpu.tiles import IGNORED, JOB_TYPES, LOW, SIZE, SPAN
from fastmetrics.backends.protocol import ADDRESS, DTYPE, DTYPES, STRIDE, Job
from fastmetrics.runtime.intrinsics import array_at, count_bits, gather_bit, prefetch, stack_words
from fastmetrics.runtime.jit import Kernel, compile_kernel, writes

_WORDS = 128
# Any byte but 0 is a true boolean.
_CAPS = np.array([1 if dtype.kind == "b" else 255 for dtype in DTYPES], np.uint8)


@cache
def _most_classes(margins: bool) -> int:
    """The work grows with K, or K squared; it pays for longer where vectors can count bits."""
    quick = binding.get_host_cpu_features().get("avx512vpopcntdq")
    return (32 if quick else 16) if margins else (12 if quick else 6)


def suits_bytes(job: Job, margins: bool) -> bool:
    book = job.books[0]
    if len(job.books) > 2 or job.weighted or book.listed is not None or job.length < 1024:
        return False
    if book.size > _most_classes(margins) or (job.plan[..., STRIDE] != 1).any():
        return False
    keys = book.low, book.low + book.span - 1, book.low if book.ignored is None else book.ignored
    for code in set(job.plan[..., DTYPE].ravel().tolist()):
        # Subtraction wraps within the byte, so every key must lie in the dtype's range.
        lowest = -128 if DTYPES[code].kind == "i" else 0
        if DTYPES[code].itemsize > 1 or min(keys) < lowest or max(keys) > lowest + 255:
            return False
    return True


@cache
def byte_counter(margins: bool, bits: int) -> Kernel:
    """Compile a twin of the general kernel, for codes of so many bits and one slot a bin."""

    def count_bytes(
        plan: Any, addresses: Any, books: Any, first_run: int, last_run: int, first_row: int,
        last_row: int, out: Any, slots: int,
    ) -> bool:  # fmt: skip
        size, span = books[0, SIZE], uint8(books[0, SPAN])
        low, ignored, ignores = uint8(books[0, LOW]), uint8(books[0, IGNORED]), size > span
        code_bytes = stack_words(128)
        # One plane for each bit of the true code, then of the predicted, then for the kept rows.
        planes = array_at(stack_words(1408), 11 * _WORDS, int64)
        kept = planes[2 * bits * _WORDS :]

        def mask(column: int, code: int, word: int) -> int:
            rows = -1
            for bit in range(bits):
                rows &= (
                    planes[uint64((column * bits + bit) * _WORDS + word)] ^ (code >> bit & 1) - 1
                )
            return rows

        for run in range(first_run, last_run):
            table = out[run // (plan.shape[0] // out.shape[0])]
            for row in range(first_row, last_row, 64 * _WORDS):
                n = min(64 * _WORDS, last_row - row)
                words, highest = (n + 63) >> 6, uint8(0)
                for part in range(2 * ((n + 1023) >> 10)):
                    column, start = part & 1, part >> 1 << 10
                    source = plan[run, column, ADDRESS] + row + start
                    labels = array_at(source, min(1024, n - start), uint8)
                    codes = array_at(code_bytes, 1024, uint8)
                    cap = uint8(_CAPS[plan[run, column, DTYPE]])
                    if bits == 1 and cap == 1 and span == 2 and low == 0 and labels.size == 1024:
                        for word in range(16):  # booleans need neither coding nor checking
                            prefetch(source + 4096 + 64 * word)
                            place = column * _WORDS + (start >> 6) + word
                            planes[uint64(place)] = gather_bit(source + 64 * word, 255)
                        continue
                    for i in range(labels.size):
                        label = min(labels[i], cap)
                        void, code = ignores & (label == ignored), uint8(label - low)
                        highest = max(highest, uint8(0) if void else code)
                        codes[i] = span if void else code
                    for word in range(16):
                        prefetch(source + 4096 + 64 * word)
                        for bit in range(bits):
                            place = (column * bits + bit) * _WORDS + (start >> 6) + word
                            planes[uint64(place)] = gather_bit(code_bytes + 64 * word, 1 << bit)
                if highest >= span:
                    return False
                for word in range(words):
                    kept[word] = ~mask(0, int64(span), word) if ignores else -1
                if n & 63:
                    kept[words - 1] &= (1 << (n & 63)) - 1
                for first in range(size):
                    if margins:
                        hits, actual, called = 0, 0, 0
                        for word in range(words):
                            true = mask(0, first, word) & kept[word]
                            predicted = mask(1, first, word) & kept[word]
                            hits += count_bits(true & predicted)
                            actual += count_bits(true)
                            called += count_bits(predicted)
                        table[3 * first] += hits
                        table[3 * first + 1] += actual - hits
                        table[3 * first + 2] += called - hits
                    else:
                        true_rows = array_at(code_bytes, words, int64)
                        seen = 0
                        for word in range(words):
                            true_rows[word] = mask(0, first, word) & kept[word]
                            seen |= true_rows[word]
                        for second in range(size if seen else 0):
                            shared = 0
                            for word in range(words):
                                shared += count_bits(true_rows[word] & mask(1, second, word))
                            table[first * size + second] += shared
        return True

    signature = (*JOB_TYPES, *SPAN_TYPES, writes(int64, 2), int64)
    return compile_kernel(count_bytes, signature, f"{margins:d}{bits}")
