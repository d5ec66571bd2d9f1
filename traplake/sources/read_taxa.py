"""What other tools say of their OTUs: DADA2's and QIIME 2's taxonomy tables, and BOLDigger's hits."""

import contextlib
import dataclasses
import io

import polars as pl

from traplake.errors import DataError, Problem
from traplake.sources import cells
from traplake.sources.codes import listed
from traplake.sources.fasta import plain_sequence, sequence_id
from traplake.sources.lineages import (
    LINEAGE_COLUMN_NAMES,
    NAME_COLUMNS,
    NAME_RANKS,
    SEQUENCE_COLUMN_NAMES,
    names_in,
    require_names,
)
from traplake.sources.tabular import LINE, Sheet, has_column, read_content, read_sheet

OTU_COLUMN_NAMES = (
    *("otu", "otu_id", "asv", "asv_id", "esv", "esv_id", "zotu", "feature_id", "variant_id", "hash"),
    *("unique_id", "x_otu", "id", "seq_id"),
)
_IDENTITY_NAMES = ("identity", "pct_identity", "similarity", "pident", "percent_sim")
# The first BOLDigger adds its verdict as a further worksheet, after one with twenty hits for each OTU.
_VERDICT_SHEETS = ("BOLDigger hit", "JAMP hit", "First hit")


def read_otu_sheet(location: str, worksheet: str | None = None) -> Sheet:
    """A table by OTU, also as Parquet, and without the row in which QIIME 2 gives its columns' types."""
    if location.lower().endswith((".parquet", ".parquet.snappy")):
        try:
            frame = pl.read_parquet(io.BytesIO(read_content(location))).cast(pl.String)
        except pl.exceptions.PolarsError as error:
            raise DataError(f"{location} is not a readable Parquet table. Save it again.") from error
        return Sheet(location, frame.with_row_index(LINE, 2), None)
    if location.lower().endswith((".qza", ".biom", ".rds")):
        raise DataError(f"{location} is not a text table. Export it as TSV or CSV from QIIME 2, biom or R.")
    sheet = read_sheet(location, has_column(*OTU_COLUMN_NAMES, *NAME_RANKS, *LINEAGE_COLUMN_NAMES), worksheet)
    kept = sheet.frame[sheet.columns[0]].ne_missing("#q2:types")
    return dataclasses.replace(sheet, frame=sheet.frame.filter(kept))


def is_sequence(names: pl.Series) -> pl.Series:
    return names.str.contains("^[ACGTNacgtn]{40,}$").fill_null(False)


def otu_ids(names: pl.Series) -> pl.Series:
    """Names without FASTA's `>` and `;size=`. Where DADA2 names an OTU by its sequence, the MD5 of that."""
    names = names.str.strip_prefix(">").str.replace(r";size=\d+;?$", "")
    rows = is_sequence(names).arg_true()
    return (
        names.scatter(rows, [sequence_id(plain_sequence(name)) for name in names.gather(rows)])
        if len(rows)
        else names
    )


def describe_otus(sheet: Sheet, key: str) -> pl.DataFrame:
    """The id, sequence, names and identity in each row."""
    given = sheet.frame[key]
    sequences = given.set(~is_sequence(given), None)
    if column := sheet.find(SEQUENCE_COLUMN_NAMES):
        sequences = sheet.text(column).fill_null(sequences)
    # BOLDigger writes `No Match` among its numbers.
    identity = cells.numbers(sheet, sheet.find(_IDENTITY_NAMES), faults=[])
    identity = identity.set((identity <= 0).fill_null(False), None) / (100 if (identity > 1).any() else 1)
    plain = pl.Series([sequence and plain_sequence(sequence) for sequence in sequences], dtype=pl.String)
    return names_in(sheet).with_columns(variant_id=otu_ids(given), sequence=plain, identity=identity)


def read_read_taxa(location: str) -> pl.DataFrame:
    sheet = read_otu_sheet(location)
    if sheet.separator is None and sheet.find(["You searched for"]):
        for worksheet in reversed(_VERDICT_SHEETS):
            with contextlib.suppress(DataError):
                sheet = read_otu_sheet(location, worksheet)
    require_names(sheet)
    key = sheet.find(OTU_COLUMN_NAMES) or sheet.columns[0]
    if (empty := sheet.frame[key].is_null()).any():
        raise DataError(f"{sheet.place(empty.arg_true()[0], key)}: no OTU. Give one row for each OTU.")
    taxa = describe_otus(sheet, key).with_columns(sheet.lines.alias("line"))
    taxa = taxa.unique(["variant_id", *NAME_RANKS], keep="first", maintain_order=True)
    if len(repeated := taxa.filter(pl.col("variant_id").is_duplicated())):
        otu = repeated["variant_id"][0]
        lines = repeated.filter(variant_id=otu)["line"].cast(pl.String)
        raise DataError(f"{location}, lines {listed(lines)} give `{otu[:80]}` different names. Keep one.")
    return taxa.drop("line")


def with_taxa(otus: pl.DataFrame, taxa: pl.DataFrame, location: str) -> tuple[pl.DataFrame, list[Problem]]:
    """The read table's OTUs under the names of the read taxa, matched by id or else by sequence."""
    strangers = taxa.join(otus, on="variant_id", how="anti")
    unnamed = otus.join(taxa, on="variant_id", how="anti")
    by_sequence = unnamed.select("variant_id", "sequence").join(
        strangers.drop("variant_id").unique("sequence", keep="first"), on="sequence"
    )
    named = pl.concat([taxa.join(otus, on="variant_id", how="semi"), by_sequence], how="diagonal")
    if named.is_empty() and len(otus):
        raise DataError(
            f"{location} names none of the read table's OTUs: it has {listed(taxa['variant_id'].head(3))}, "
            f"and the table has {listed(otus['variant_id'].head(3))}. Give the files of the same analysis."
        )
    problems = []
    if missing := otus.join(named, on="variant_id", how="anti")["variant_id"].sort().to_list():
        problems.append(Problem("warning", f"{location} has no row for the OTUs {listed(missing)}."))
    merged = otus.update(named.select("variant_id", "sequence"), on="variant_id")
    merged = merged.update(
        named.select("variant_id", *NAME_COLUMNS, "identity"), on="variant_id", include_nulls=True
    )
    # OTUs without reads keep their names too, since sorted counts may refer to them.
    return pl.concat([merged, strangers]), problems
