"""Individuals per sample and taxon, from reads and image counts. `estimates` ties the parts together."""
