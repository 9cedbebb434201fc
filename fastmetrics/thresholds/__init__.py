"""Turning scores into classes: sweeps, and exact cut points."""
