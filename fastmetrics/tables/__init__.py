"""Counting rows into tables, and the ways a table is stored."""
