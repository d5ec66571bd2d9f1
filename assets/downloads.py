"""Public data, fetched before anything reads it."""

import sys
import uuid
from pathlib import Path

import polars as pl

from traplake.errors import Problem
from traplake.lake.files import write_bytes
from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.step import Flow, step
from traplake.lake.store import Lake, table_file
from traplake.lake.tables.downloads import DOWNLOADS, ENA_RUNS
from traplake.settings.downloads import FOLDER, SHEET, ZENODO
from traplake.study import Study


def lost_files(study: Study, table: Table, uri: pl.Expr) -> str | None:
    """Part of a step's key, which is new every time while a file that the step made is gone."""
    lake = Lake(study.lake)
    if not (study.settings.downloads.wanted or study.settings.downloads.preset) or not lake.exists(
        table_file(table)
    ):
        return None
    uris = lake.scan(table).select(uri).collect().to_series()
    return None if all((study.directory / name).exists() for name in uris) else uuid.uuid4().hex


def _settings(study: Study) -> object:
    chosen = study.settings.downloads.model_dump(exclude={"have", "tray_files"})
    return chosen, lost_files(study, DOWNLOADS, pl.col("uri"))


@step([DOWNLOADS, ENA_RUNS], settings=_settings, reads_inputs=True)
def downloads(run: Run) -> dict[Table, pl.DataFrame]:
    settings = run.settings.downloads
    if run.checking and settings.wanted and not (run.study.directory / FOLDER).exists():
        message = "Nothing is downloaded yet, so none of it is checked. See `traplake download --size`."
        run.problems.append(Problem("note", message))
    if run.checking or not settings.wanted:
        return {table: table.empty() for table in (DOWNLOADS, ENA_RUNS)}
    from traplake.sources.services.client import Client
    from traplake.sources.services.study_files import StudyFiles

    with Client() as client:
        files = StudyFiles(client, run.study, lambda message: print(message, file=sys.stderr))
        fetched = files.fetch()
    run.problems += files.problems
    if settings.preset and settings.zenodo and not run.settings.inputs.samples:
        _take_sample_sheet(run)
    run.files.forget_listings()
    return {DOWNLOADS: fetched, ENA_RUNS: files.runs}


def fetch_again(run: Run) -> list[Problem]:
    """Ask the services although no setting has changed: they may hold more than they did."""
    before = run.read(DOWNLOADS) if run.lake.exists(table_file(DOWNLOADS)) else None
    run.lake.remove([table_file(DOWNLOADS)])
    try:
        return Flow([downloads]).perform(run, downloads)[0].problems
    except BaseException:
        # A study that was complete stays usable offline.
        if before is not None:
            run.lake.write(DOWNLOADS, before)
        raise


def _take_sample_sheet(run: Run) -> None:
    from traplake.sources.codes import listed
    from traplake.sources.massid45.dataset import SAMPLES
    from traplake.sources.massid45.preset import sample_sheet

    run.files.forget_listings()
    tables = run.files.below([ZENODO], (".csv", ".tsv", ".xlsx"))
    if sheet := sample_sheet(map(run.locate, tables), run.settings.downloads.samples or SAMPLES):
        write_bytes(run.locate(SHEET), sheet)
    else:
        Path(run.locate(SHEET)).unlink(missing_ok=True)
        found = (
            f"none of {listed(tables)} has a row for each sample"
            if tables
            else "no table was among its files"
        )
        run.problems.append(Problem("warning", f"No sample sheet from Zenodo: {found}. Set inputs.samples."))
