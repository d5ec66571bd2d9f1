"""BOLD's records, from any number of files, as one row per specimen."""

import posixpath
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import polars as pl
import pyarrow.parquet

from traplake.lake.tables.specimens import SPECIMENS_LEFT_OUT
from traplake.sources.bold import COLUMNS, read_records

ID_COLUMNS = ("process_id", "specimen_id", "sample_code")

_IMAGE_COLUMNS = {"image_urls": "uri", "image_licences": "licence", "image_credits": "credit"}
_WHO = pl.coalesce("process_id", "specimen_id").alias("who")


def store_records(location: str, target: Path, columns: Sequence[str] = COLUMNS) -> None:
    """Copy a file's records to Parquet, batch by batch. Columns that are not asked for are null."""

    def stored(batch: pl.DataFrame) -> pyarrow.Table:
        absent = (pl.lit(None, pl.String).alias(name) for name in COLUMNS if name not in batch.columns)
        described = pl.any_horizontal(
            pl.col("sample_code", "phylum", "order", "family", "bin_uri").is_not_null()
        )
        bases = pl.col("sequence").str.len_bytes().fill_null(0)
        return batch.with_columns(absent).select(*COLUMNS, described=described, bases=bases).to_arrow()

    schema = stored(pl.DataFrame(schema=dict.fromkeys(COLUMNS, pl.String))).schema
    with pyarrow.parquet.ParquetWriter(target, schema, compression="zstd", write_statistics=False) as writer:
        for batch in read_records(location, columns):
            writer.write_table(stored(batch))


def _scan(paths: Sequence[Path]) -> pl.LazyFrame:
    return pl.scan_parquet(list(paths), glob=False, hive_partitioning=False)


def field_ids(paths: Sequence[Path]) -> list[str]:
    return _scan(paths).select(pl.col("sample_code").unique().drop_nulls()).collect().to_series().to_list()


def count_specimens(paths: Sequence[Path], field_ids: Collection[str]) -> int:
    own = _scan(paths).filter(pl.col("sample_code").is_in(list(field_ids)))
    return own.select(_WHO.n_unique()).collect().item()


def specimen_tables(
    paths: Mapping[str, Path], spellings: Mapping[str, str], only: Collection[str] = ()
) -> tuple[pl.LazyFrame, pl.DataFrame, pl.DataFrame]:
    """The specimens in their files' order, their photos, and those left out. Memory holds only their IDs.

    `paths` are stored records by the uri of their file. `only` lists the sample codes to keep; empty
    keeps all. Of a specimen's records, the one that describes it and has the longest barcode is
    taken. If that has no barcode, another's is: the workbench keeps sequences in a file of their own.
    """
    records = _scan([*paths.values()]).with_row_index("row").with_columns(_WHO)
    if spellings:
        records = records.with_columns(pl.col("sample_code").replace(spellings))
    wanted = pl.col("sample_code").is_in(list(only)).fill_null(False) if only else pl.lit(True)
    ids = records.select("row", "who", "specimen_id", "described", "bases", wanted=wanted).collect()
    best = _best(ids.drop_nulls("who"), "described", "bases")
    chosen = best.filter("wanted")

    def rows_of(frame: pl.DataFrame) -> pl.Expr:
        return pl.col("row").is_in(frame["row"].implode())

    # Each change below concerns few rows or none, so the bulk streams through untouched.
    specimens = records
    if len(chosen) < len(ids):
        specimens = specimens.filter(~rows_of(ids.join(chosen, on="row", how="anti")))
    if len(renamed := chosen.filter(pl.col("specimen_id").is_duplicated() | pl.col("specimen_id").is_null())):
        specimens = specimens.with_columns(
            specimen_id=pl.when(rows_of(renamed)).then("who").otherwise("specimen_id")
        )
    lacking = chosen.filter(bases=0)["who"].implode()
    if len(lenders := _best(ids.filter(pl.col("bases") > 0, pl.col("who").is_in(lacking)), "bases")):
        lent = records.filter(rows_of(lenders)).select("who", lent="sequence")
        specimens = specimens.join(lent, on="who", how="left", maintain_order="left")
        specimens = specimens.with_columns(sequence=pl.coalesce("sequence", "lent"))

    photos = pl.concat([_photos(_scan([path]), uri) for uri, path in paths.items()]).collect()
    if len(photos):
        photos = photos.join(
            specimens.select("who", "specimen_id").collect(), on="who", maintain_order="left"
        )
        photos = photos.unique(["specimen_id", "uri"], keep="first", maintain_order=True)
    left_out = SPECIMENS_LEFT_OUT.empty()
    if len(unused := pl.concat([ids.filter(pl.col("who").is_null()), best.filter(~pl.col("wanted"))])):
        reason = pl.when(pl.col("who").is_null()).then(pl.lit("no ID")).otherwise(pl.lit("sample not taken"))
        left_out = (
            records.filter(rows_of(unused))
            .group_by(reason=reason, field_id="sample_code")
            .len("count")
            .collect()
        )
    return specimens, photos, left_out


def _best(records: pl.DataFrame, *merits: str) -> pl.DataFrame:
    """Each specimen's first record of the highest merit."""
    repeated = records["who"].is_duplicated()
    rivals = records.filter(repeated).sort(merits, descending=True, maintain_order=True)
    return pl.concat([records.filter(~repeated), rivals.filter(pl.col("who").is_first_distinct())])


def _photos(records: pl.LazyFrame, uri: str) -> pl.LazyFrame:
    """v4 joins a specimen's photos with `|`. A path is taken from the folder of the file that lists it."""
    listed = records.drop_nulls("image_urls").select(
        _WHO, *(pl.col(old).str.split("|").alias(new) for old, new in _IMAGE_COLUMNS.items())
    )
    each = listed.with_columns(at=pl.int_ranges(pl.col("uri").list.len())).explode("at")
    photos = each.select("who", pl.col(*_IMAGE_COLUMNS.values()).list.get("at", null_on_oob=True))
    folder = posixpath.join(posixpath.dirname(uri), "")
    path = pl.when(pl.col("uri").str.contains(r"://|^/|^[A-Za-z]:")).then("uri")
    return (
        photos.with_columns(pl.col(*_IMAGE_COLUMNS.values()).replace("", None))
        .drop_nulls("uri")
        .with_columns(uri=path.otherwise(pl.lit(folder) + pl.col("uri")))
    )
