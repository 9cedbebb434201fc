"""Each formula once, for NumPy and CuPy alike."""
