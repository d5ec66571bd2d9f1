"""The benchmark's results as tables. `benchmark` holds the assets that measure them."""

import polars as pl

from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.step import step
from traplake.lake.tables.vision import ANNOTATED_IMAGES, ANNOTATIONS
from traplake.models.benchmark import results


@step(
    results.TABLES,
    [ANNOTATED_IMAGES, ANNOTATIONS],
    files=results.result_uris,
    settings=lambda study: study.settings.downloads.preset,
)
def leaderboard(run: Run) -> dict[Table, pl.DataFrame]:
    return results.tables(run, on_massid45=run.settings.downloads.preset == "massid45")
