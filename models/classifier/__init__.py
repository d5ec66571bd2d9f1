"""Sorting crops of single animals into groups, with each sample's DNA as a prior."""

import polars as pl

AT_HAND = ~pl.col("uri").str.contains("^https?://")
"""Specimen photos that can be learnt from without downloading them."""
