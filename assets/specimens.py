"""Barcoded specimens, from BOLD's exports."""

from pathlib import Path

import polars as pl

from traplake.assets.samples import sheet_codes
from traplake.errors import DataError, Problem
from traplake.lake.executor import execute
from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.step import AnyFrame, step
from traplake.lake.store import key_of
from traplake.lake.tables.downloads import DOWNLOADS
from traplake.lake.tables.samples import SAMPLE_SHEET
from traplake.lake.tables.specimens import FIELD_ID_SPELLINGS, SPECIMEN_IMAGES, SPECIMENS, SPECIMENS_LEFT_OUT
from traplake.progress import track
from traplake.sources.codes import SampleCodes, listed
from traplake.study import Study

_TABLES = (".tsv", ".txt", ".csv", ".xlsx", ".xls", ".json", ".jsonl", ".fasta", ".fas", ".fa")
_SUFFIXES = (*(table + packing for table in _TABLES for packing in ("", ".gz")), ".zip", ".tar.gz")
_VERSION = 2


def _exports(run: Run) -> list[str]:
    """Files that are named outright, and the tables in named folders."""
    found = ((given, uri) for given in run.study.inputs.specimens for uri in run.files.below([given]))
    return list(dict.fromkeys(uri for given, uri in found if uri == given or uri.lower().endswith(_SUFFIXES)))


def _taken(study: Study) -> list[str]:
    downloads = study.settings.downloads
    return downloads.samples if downloads.preset or downloads.bold else []


def _stored_records(run: Run) -> dict[str, Path]:
    """Each export as Parquet, made once. Not through `per_file`, whose results must fit in memory."""
    from traplake.sources.bold_specimens import COLUMNS, ID_COLUMNS, store_records

    def store(uri: str) -> None:
        with run.lake.writing(names[uri]) as path:
            store_records(run.locate(uri), path, ID_COLUMNS if run.checking else COLUMNS)
            run.files.require_unchanged([uri])

    digests = run.files.digests(_exports(run))
    names = {uri: f"work/bold/{key_of(_VERSION, uri, digest)}.parquet" for uri, digest in digests.items()}
    stored = set(run.lake.names("work/bold"))
    calls = [(uri,) for uri, name in names.items() if name not in stored]
    outcomes = track(execute(store, calls, threads=2), "BOLD exports", len(calls))
    if errors := sorted(str(outcome) for _, outcome in outcomes if outcome):
        raise DataError("\n".join(errors))
    run.lake.remove(stored - set(names.values()))
    return {uri: run.lake.local(name) for uri, name in names.items()}


@step([FIELD_ID_SPELLINGS], [SAMPLE_SHEET, DOWNLOADS], files=_exports, settings=_taken, reads_inputs=True)
def field_ids(run: Run) -> pl.DataFrame:
    """Stands between the sheet and `specimens`, which then need not be made again as the sheet grows."""
    if not _exports(run):
        return FIELD_ID_SPELLINGS.empty()
    from traplake.sources import bold_specimens

    paths, codes, taken = [*_stored_records(run).values()], sheet_codes(run), SampleCodes(_taken(run.study))
    matches = {name: codes.match(name) for name in bold_specimens.field_ids(paths)}
    if strangers := sorted(name for name, code in matches.items() if not code and taken.match(name)):
        message = (
            f"{bold_specimens.count_specimens(paths, strangers):,} specimens have a field ID that is no "
            f"sample of the sheet, and count for no sample: {listed(strangers)}."
        )
        run.problems.append(Problem("note", message))
    spellings = [
        {"field_id": name, "sample_code": code} for name, code in matches.items() if code not in (None, name)
    ]
    return FIELD_ID_SPELLINGS.from_rows(spellings)


@step(
    [SPECIMENS, SPECIMEN_IMAGES, SPECIMENS_LEFT_OUT],
    [FIELD_ID_SPELLINGS, DOWNLOADS],
    version=_VERSION,
    files=_exports,
    settings=_taken,
    reads_inputs=True,
)
def specimens(run: Run) -> dict[Table, AnyFrame]:
    if run.checking or not _exports(run):
        return {table: table.empty() for table in specimens.makes}
    from traplake.sources.bold_specimens import specimen_tables

    spellings = dict(run.read(FIELD_ID_SPELLINGS).rows())
    found, photos, left_out = specimen_tables(_stored_records(run), spellings, _taken(run.study))
    for (reason,), own in left_out.sort("reason", "field_id").group_by("reason", maintain_order=True):
        samples = listed(own["field_id"].fill_null("no sample"))
        message = f"{own['count'].sum():,} specimens are left out ({reason}), of {samples}."
        run.problems.append(Problem("warning" if reason == "no ID" else "note", message))
    return {SPECIMENS: found, SPECIMEN_IMAGES: photos, SPECIMENS_LEFT_OUT: left_out}
