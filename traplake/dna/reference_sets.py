"""A study's named barcodes: its reference and its own specimens, each indexed once."""

import hashlib
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import polars as pl

from traplake.errors import Problem
from traplake.lake.run import Run
from traplake.lake.store import key_of
from traplake.lake.tables.dna import REFERENCE_SETS
from traplake.lake.tables.specimens import SPECIMENS
from traplake.sources.lineages import NAME_COLUMNS, tidy_frame
from traplake.sources.references import BATCH, read_reference

if TYPE_CHECKING:
    from traplake.dna.index import Index

_FOLDER = "work/index"
_ENOUGH_SPECIMENS = 200_000
_LEAST_OF_A_SPECIES = 25


def index_references(run: Run) -> pl.DataFrame:
    """Build the indexes that are missing, remove those no longer used, and return REFERENCE_SETS."""
    inputs, rows = run.study.inputs, []
    taxa = inputs.reference_taxa and run.locate(inputs.reference_taxa)
    if run.checking:
        if inputs.reference:
            read_reference(run.locate(inputs.reference), taxa)
        return REFERENCE_SETS.empty()
    if (inputs.reads or inputs.read_table) and len(barcodes := _specimen_barcodes(run)):
        digest = hashlib.sha256(barcodes.write_csv().encode()).hexdigest()
        rows.append({"source": "specimens", **_indexed(run, [digest], lambda: barcodes.iter_slices(BATCH))})
    if uri := inputs.reference:
        digests = [run.files.digest(each) for each in (uri, inputs.reference_taxa) if each]
        facts = _indexed(run, digests, lambda: read_reference(run.locate(uri), taxa))
        rows.append({"source": "reference", "uri": uri, **facts})
        if facts["skipped"]:
            message = f"{uri}: {facts['skipped']:,} records without a name or a COI sequence are not used."
            run.problems.append(Problem("note" if facts["barcodes"] else "error", message))
    used = {row["index_key"] for row in rows}
    run.lake.remove(name for name in run.lake.names(_FOLDER) if name.split("/")[2] not in used)
    return REFERENCE_SETS.from_rows(rows)


def _indexed(
    run: Run, digests: list[str], batches: Callable[[], Iterable[pl.DataFrame]]
) -> dict[str, object]:
    from traplake.dna.index import VERSION, Index

    key = key_of(VERSION, digests)
    if (index := Index.load(run.lake, f"{_FOLDER}/{key}")) is None:
        index = Index.build(batches())
        index.save(run.lake, f"{_FOLDER}/{key}")
    return {"digest": digests[0], "barcodes": len(index), "skipped": index.skipped, "index_key": key}


def _specimen_barcodes(run: Run) -> pl.DataFrame:
    """The distinct barcodes. Among millions of specimens, some of each species stand for the rest."""
    specimens = run.scan(SPECIMENS).select(*NAME_COLUMNS, "sequence").drop_nulls("sequence").with_row_index()
    if run.scan(SPECIMENS).select(pl.len()).collect().item() > _ENOUGH_SPECIMENS:
        names = (
            specimens.drop("sequence")
            .cast(dict.fromkeys(NAME_COLUMNS, pl.Categorical))
            .collect(engine="streaming")
        )
        most = max(_LEAST_OF_A_SPECIES, _ENOUGH_SPECIMENS // max(1, names.n_unique(NAME_COLUMNS)))
        no_species = pl.col("species").is_null() & pl.col("bin_uri").is_null()
        chosen = names.filter(no_species | (pl.int_range(pl.len()).over(NAME_COLUMNS) < most))["index"]
        specimens = specimens.filter(pl.col("index").is_in(chosen.implode()))
    barcodes = tidy_frame(specimens.drop("index").unique().collect(engine="streaming"))
    return barcodes.select(*NAME_COLUMNS, "sequence").sort(pl.all())


def load_indexes(run: Run) -> dict[str, "Index"]:
    from traplake.dna.index import Index

    sets = run.read(REFERENCE_SETS).filter(pl.col("barcodes") > 0).sort("source", descending=True)
    folders = {source: f"{_FOLDER}/{key}" for source, key in sets.select("source", "index_key").rows()}
    if not all(Index.load(run.lake, folder) for folder in folders.values()):
        index_references(run)
    return {source: index for source, folder in folders.items() if (index := Index.load(run.lake, folder))}
