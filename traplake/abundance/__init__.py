"""Individuals per taxon, from reads and image counts."""
