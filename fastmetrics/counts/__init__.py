"""Unlabelled counts, in NumPy or CuPy: their layouts, and the sums that are taken of them."""
