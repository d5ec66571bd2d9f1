"""Readers and downloads: everything that turns outside formats into tables."""
