"""The record of inputs and settings that exports and the report quote."""

import polars as pl

from traplake.lake.run import Run
from traplake.lake.step import step
from traplake.lake.tables.downloads import DOWNLOADS, TRAYS
from traplake.lake.tables.publish import PROVENANCE
from traplake.publish.provenance import recorded_settings, single_files


@step([PROVENANCE], [DOWNLOADS, TRAYS], files=lambda run: single_files(run.study), settings=recorded_settings)
def provenance(run: Run) -> pl.DataFrame:
    from traplake.publish.provenance import provenance_table

    return provenance_table(run.study, run.files.digests(single_files(run.study)))
