"""Dagster definitions: the study resource, jobs and the new-files sensor."""
