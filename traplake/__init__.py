"""A lakehouse and benchmark for bulk insect samples."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from traplake.lake.query import PublishedLake

# Set before any of these libraries is imported, in this process and in those it starts.
for _name in ("DAGSTER_DISABLE_TELEMETRY", "MLFLOW_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
    os.environ.setdefault(_name, "true")


def open(directory: str | os.PathLike[str]) -> PublishedLake:
    """Open a study for queries: `traplake.open("study").sql("from abundance")`."""
    from traplake.lake.query import PublishedLake

    return PublishedLake(directory)
