"""All that a sequence alone tells: its protein, its names and the added taxa that it matches.

This is the costly part after denoising, so it is kept by sequence and done only for new ones.
"""

import polars as pl

from traplake.dna.reference_sets import load_indexes
from traplake.lake.executor import execute
from traplake.lake.run import Run
from traplake.lake.store import key_of
from traplake.lake.tables.dna import ADDED_TAXA, REFERENCE_SETS
from traplake.progress import track
from traplake.sources.fasta import sequence_id
from traplake.sources.lineages import NAME_COLUMNS

_VERSION = 1
_FOLDER = "work/traits"
_BATCH = 1000
_ADDED_IDENTITY = 0.97
_NAMES = dict.fromkeys(NAME_COLUMNS, pl.String()) | {"identity": pl.Float64()}
_TRAITS = pl.Schema(
    {
        "sequence_id": pl.String(),
        "resembles": pl.String(),
        "stops": pl.Int64(),
        **_NAMES,
        "named_by": pl.String(),
        "close": pl.List(pl.Struct(_NAMES)),
        "added": pl.List(pl.String()),
    }
)


def with_traits(run: Run, variants: pl.DataFrame) -> pl.DataFrame:
    """The variants with their traits, which are null for an OTU that has no sequence."""
    added = run.read(ADDED_TAXA).drop_nulls("sequence")
    key = key_of(
        _VERSION, run.settings.dna.genetic_code, run.read(REFERENCE_SETS)["index_key"].to_list(), added.rows()
    )
    file = f"{_FOLDER}/{key}.parquet"
    known = _TRAITS.to_frame()
    if run.lake.exists(file):
        known = pl.read_parquet(run.lake.local(file), glob=False, hive_partitioning=False)
    ids = pl.Series(
        [sequence and sequence_id(sequence) for sequence in variants["sequence"]], dtype=pl.String
    )
    variants = variants.with_columns(sequence_id=ids)
    new = variants.drop_nulls("sequence").unique("sequence_id").join(known, on="sequence_id", how="anti")
    if len(new):
        known = pl.concat([known.join(variants, on="sequence_id", how="semi"), *_traits(run, new, added)])
        with run.lake.writing(file) as path:
            known.write_parquet(path)
    run.lake.remove(set(run.lake.names(_FOLDER)) - {file})
    return variants.join(known, on="sequence_id", how="left", maintain_order="left").drop("sequence_id")


def _traits(run: Run, variants: pl.DataFrame, added: pl.DataFrame) -> list[pl.DataFrame]:
    from traplake.dna.alignment import DNA
    from traplake.dna.index import Index
    from traplake.dna.naming import Namer
    from traplake.dna.protein import read_proteins

    namer = Namer(indexes) if (indexes := load_indexes(run)) else None
    entries = added.select("sequence", **dict.fromkeys(NAME_COLUMNS, "name"))
    added_index = Index.build([entries]) if len(entries) else None

    def traits(batch: pl.DataFrame) -> pl.DataFrame:
        sequences = batch["sequence"].to_list()
        queries = DNA.matrix(sequences)
        parts = [
            batch.select("sequence_id"),
            read_proteins(sequences, run.settings.dna.genetic_code).drop("reversed"),
        ]
        if namer:
            parts.append(namer.name(queries))
        if added_index is not None and len(added_index):
            hits, names = added_index.search(queries), added_index.lineages["species"]
            rows = zip(hits.lineages, hits.identities >= _ADDED_IDENTITY, strict=True)
            parts.append(
                pl.DataFrame(
                    {"added": [[names[int(at)] for at in row[near]] for row, near in rows]},
                    {"added": _TRAITS["added"]},
                )
            )
        frame = pl.DataFrame([column for part in parts for column in part])
        return pl.concat([_TRAITS.to_frame(), frame], how="diagonal")

    calls = [(batch,) for batch in variants.iter_slices(_BATCH)]
    return [
        frame
        for _, frame in track(execute(traits, calls), "naming", len(calls))
        if isinstance(frame, pl.DataFrame)
    ]
