"""Detectors and classifiers, their training and their tracking in MLflow."""
