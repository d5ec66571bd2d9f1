"""BOLD's records, from any number of files, as one row per specimen."""

import posixpath
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from traplake.lake.tables.specimens import SPECIMEN_IMAGES, SPECIMENS
from traplake.sources.bold import read_records

_IMAGE_COLUMNS = {"image_urls": "uri", "image_licences": "licence", "image_credits": "credit"}


def count_field_ids(location: str) -> pl.DataFrame:
    """Specimens by field ID."""
    columns = ("sample_code", "process_id", "specimen_id")
    seen = [
        batch.select("sample_code", who=_identity().hash()).filter(pl.col("who").is_first_distinct())
        for batch in read_records(location, columns)
    ]
    none = pl.DataFrame(schema={"sample_code": pl.String, "who": pl.UInt64})
    return pl.concat([none, *seen]).group_by("sample_code").agg(count=pl.col("who").n_unique())


def _identity() -> pl.Expr:
    return pl.coalesce("process_id", "specimen_id")


class Specimens:
    """The specimens of some files. Records wait on disk, so that memory holds only their IDs.

    Of a specimen's records, the one that describes it and has the longest barcode is taken. If
    that has no barcode, another file's is: the workbench keeps sequences in a file of their own.
    """

    def __init__(
        self, locations: Mapping[str, str], spellings: Mapping[str, str], only: Collection[str] = ()
    ) -> None:
        """`locations` are by uri. `only` lists the sample codes to keep; empty keeps all."""
        self._folder = tempfile.TemporaryDirectory()
        self._parts: list[Path] = []
        ids, photos = [], []
        for uri, location in locations.items():
            for batch in read_records(location):
                batch = batch.with_columns(pl.col("sample_code").replace(spellings), who=_identity())
                self._parts.append(Path(self._folder.name, f"{len(self._parts)}.arrow"))
                batch.drop(_IMAGE_COLUMNS).write_ipc(self._parts[-1])
                ids.append(batch.select(_ids(only)))
                photos.append(_photos(batch, uri))
        self.without_id = self.left_out = 0
        self.images = SPECIMEN_IMAGES.empty()
        if not ids:
            return
        records = pl.concat(ids).with_row_index("row")
        del ids
        self.without_id = records["who"].null_count()
        best = _best(records.drop_nulls("who"), "described", "bases")
        chosen = best.filter("wanted")
        self.left_out = len(best) - len(chosen)
        chosen = chosen.with_columns(shared=pl.col("name").is_duplicated() | pl.col("name").is_null())
        lacking = chosen.filter(bases=0).select("who")
        lenders = _best(records.filter(pl.col("bases") > 0).join(lacking, on="who", how="semi"), "bases")
        self._roles = records.select(
            chosen=pl.col("row").is_in(chosen["row"].implode()),
            shared=pl.col("row").is_in(chosen.filter("shared")["row"].implode()),
            lends=pl.col("row").is_in(lenders["row"].implode()),
        )
        if len(images := pl.concat(photos)):
            named = pl.concat(batch.select("who", "specimen_id") for batch in self._chosen())
            self.images = images.join(named, on="who").unique(
                ["specimen_id", "uri"], keep="first", maintain_order=True
            )

    def scan(self) -> pl.LazyFrame:
        """The specimens in their files' order. The frame keeps the waiting records alive."""

        def source(
            columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, size: int | None
        ) -> Iterator[pl.DataFrame]:
            lent = [batch.filter("lends").select("who", lent="sequence") for batch in self._lending()]
            for batch in self._chosen():
                if lent:
                    batch = batch.join(pl.concat(lent), on="who", how="left", maintain_order="left")
                    batch = batch.with_columns(sequence=pl.coalesce("sequence", "lent"))
                batch = batch if predicate is None else batch.filter(predicate)
                yield batch.select(columns or list(SPECIMENS.schema))

        return register_io_source(source, schema=SPECIMENS.schema)

    def _records(self) -> Iterator[pl.DataFrame]:
        start = 0
        for part in self._parts:
            batch = pl.read_ipc(part.read_bytes())
            yield batch.hstack(self._roles.slice(start, len(batch)))
            start += len(batch)

    def _lending(self) -> Iterator[pl.DataFrame]:
        return self._records() if self._parts and self._roles["lends"].any() else iter(())

    def _chosen(self) -> Iterator[pl.DataFrame]:
        name = pl.when("shared").then("who").otherwise("specimen_id")
        return (batch.filter("chosen").with_columns(specimen_id=name) for batch in self._records())


def _ids(only: Collection[str]) -> list[pl.Expr]:
    def number(text: pl.Expr) -> pl.Expr:
        # Two 64-bit hashes, so that millions of IDs never collide.
        both = text.hash(1).cast(pl.UInt128) * 2**64 + text.hash(2).cast(pl.UInt128)
        return pl.when(text.is_not_null()).then(both)

    described = pl.any_horizontal(pl.col("sample_code", "phylum", "order", "family", "bin_uri").is_not_null())
    wanted = pl.col("sample_code").is_in(list(only)).fill_null(False) if only else pl.repeat(True, pl.len())
    return [
        number(pl.col("who")).alias("who"),
        number(pl.col("specimen_id")).alias("name"),
        described.alias("described"),
        pl.col("sequence").str.len_bytes().fill_null(0).alias("bases"),
        wanted.alias("wanted"),
    ]


def _best(records: pl.DataFrame, *merits: str) -> pl.DataFrame:
    """Each specimen's first record of the highest merit."""
    repeated = records["who"].is_duplicated()
    rivals = records.filter(repeated).sort(merits, descending=True, maintain_order=True)
    return pl.concat([records.filter(~repeated), rivals.filter(pl.col("who").is_first_distinct())])


def _photos(batch: pl.DataFrame, uri: str) -> pl.DataFrame:
    """v4 joins a specimen's photos with `|`. A path is taken from the folder of the file that lists it."""
    listed = batch.drop_nulls("image_urls").select(
        "who", *(pl.col(old).str.split("|").alias(new) for old, new in _IMAGE_COLUMNS.items())
    )
    each = listed.with_columns(at=pl.int_ranges(pl.col("uri").list.len())).explode("at")
    photos = each.select("who", pl.col(*_IMAGE_COLUMNS.values()).list.get("at", null_on_oob=True))
    folder = posixpath.join(posixpath.dirname(uri), "")
    path = pl.when(pl.col("uri").str.contains("://", literal=True)).then("uri")
    return (
        photos.with_columns(pl.col(*_IMAGE_COLUMNS.values()).replace("", None))
        .drop_nulls("uri")
        .with_columns(uri=path.otherwise(pl.lit(folder) + pl.col("uri")))
    )
