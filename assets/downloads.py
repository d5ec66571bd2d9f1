"""Public data, fetched before anything reads it."""

import polars as pl

from traplake.lake.run import Run
from traplake.lake.step import step
from traplake.lake.tables.downloads import DOWNLOADS


@step([DOWNLOADS], reads_inputs=True)
def downloads(run: Run) -> pl.DataFrame:
    return DOWNLOADS.empty()
