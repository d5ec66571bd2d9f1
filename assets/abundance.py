"""Individuals per sample and taxon."""

import polars as pl

from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.step import step
from traplake.lake.tables.abundance import (
    ABUNDANCE,
    CALIBRATION,
    HELD_OUT_ESTIMATES,
    METHOD_SCORES,
    SAMPLE_STATUS,
)

_TABLES = [ABUNDANCE, SAMPLE_STATUS, CALIBRATION, HELD_OUT_ESTIMATES, METHOD_SCORES]


@step(_TABLES)
def abundance(run: Run) -> dict[Table, pl.DataFrame]:
    return {table: table.empty() for table in _TABLES}
