"""MassID45's trays, prepared as its paper did, and the study's numbers beside the paper's."""

import polars as pl

from traplake.lake.run import Run
from traplake.lake.step import step
from traplake.lake.tables.downloads import DOWNLOADS, TRAYS


@step([TRAYS], [DOWNLOADS], reads_inputs=True)
def trays(run: Run) -> pl.DataFrame:
    return TRAYS.empty()
