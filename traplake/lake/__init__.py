"""Declared tables, keyed work and the published DuckDB snapshot."""
