"""Detectors compared on a study's annotated photos."""
