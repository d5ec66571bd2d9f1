"""Barcoded specimens, and the one taxonomy that every table's names resolve to."""

from collections import Counter

import polars as pl

from traplake.assets.samples import sheet_codes
from traplake.errors import Problem
from traplake.lake.run import Notes, Run, Task
from traplake.lake.schema import Table
from traplake.lake.step import AnyFrame, step
from traplake.lake.tables.downloads import DOWNLOADS
from traplake.lake.tables.samples import SAMPLE_SHEET
from traplake.lake.tables.specimens import FIELD_ID_SPELLINGS, SPECIMEN_IMAGES, SPECIMENS
from traplake.sources.codes import listed

_TABLES = (".tsv", ".txt", ".csv", ".xlsx", ".xls", ".json", ".jsonl", ".fasta", ".fas", ".fa")
_SUFFIXES = tuple(table + packing for table in _TABLES for packing in ("", ".gz"))


def _exports(run: Run) -> list[str]:
    """Files that are named outright, and the tables at the top of named folders."""
    return [
        uri
        for given in run.study.inputs.specimens
        for uri in run.files.below([given])
        if uri == given or uri.lower().endswith(_SUFFIXES)
    ]


def _count_field_ids(locations: list[str]) -> tuple[pl.DataFrame, Notes]:
    from traplake.sources.bold_specimens import count_field_ids

    return count_field_ids(locations[0]), {}


@step([FIELD_ID_SPELLINGS], [SAMPLE_SHEET], files=_exports, reads_inputs=True)
def field_ids(run: Run) -> pl.DataFrame:
    """Stands between the sheet and `specimens`, which then need not be read again as the sheet grows."""
    codes = sheet_codes(run)
    tasks = [Task(uri, None, (uri,)) for uri in _exports(run) if codes.from_sheet]
    counts: Counter[str | None] = Counter()
    for result in run.per_file("field_ids", _count_field_ids, tasks, key=1, threads=1).done:
        counts.update(dict(result.frame().iter_rows()))
    matches = {field_id: codes.match(field_id) for field_id in counts if field_id}
    if strangers := sorted(field_id for field_id, code in matches.items() if code is None):
        message = (
            f"{sum(counts[name] for name in strangers):,} specimens have a field ID that is no sample of "
            f"the sheet, and count for no sample: {listed(strangers)}."
        )
        run.problems.append(Problem("note", message))
    return FIELD_ID_SPELLINGS.from_rows(
        [
            {"field_id": name, "sample_code": code}
            for name, code in matches.items()
            if code not in (None, name)
        ]
    )


@step([SPECIMENS, SPECIMEN_IMAGES], [FIELD_ID_SPELLINGS, DOWNLOADS], files=_exports)
def specimens(run: Run) -> dict[Table, AnyFrame]:
    if not (exports := _exports(run)):
        return {table: table.empty() for table in (SPECIMENS, SPECIMEN_IMAGES)}
    from traplake.sources.bold_specimens import Specimens

    found = Specimens({uri: run.locate(uri) for uri in exports}, dict(run.read(FIELD_ID_SPELLINGS).rows()))
    return {SPECIMENS: found.scan(), SPECIMEN_IMAGES: found.images}
