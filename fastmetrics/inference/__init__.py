"""Intervals and comparisons: resampling units, the methods on top of them, and their results."""
