"""A study's results at one rank, as every export of abundance sees them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import duckdb
import polars as pl

from traplake.errors import DataError, UsageError
from traplake.lake.query import PublishedLake
from traplake.lake.tables.common import RANKS
from traplake.publish.formats import VALUES, Request
from traplake.publish.methods import describe_inputs, describe_methods, title_of

EFFORT = ("site", "trap_id", "latitude", "longitude", "placed_on", "collected_on", "trap_days")
_COLUMNS = {"reads": "read_count"}
_OWN_SAMPLE_COLUMNS = ("status", "detail", "total", "has_reads")

_SAMPLE_STATES = """
SELECT sample_code, s.status, s.detail, s.total, coalesce(d.status = 'ok', false) AS has_reads
FROM sample_status s LEFT JOIN dna_status d USING (sample_code)
"""


@dataclass(frozen=True)
class Matrix:
    """Samples × taxa. A sample without the value is in `missing`, since a row of it would read as zeros."""

    samples: pl.DataFrame
    missing: pl.DataFrame
    taxa: pl.DataFrame
    cells: pl.DataFrame
    """`sample` and `taxon` as positions, and `value`; no zeros."""

    def dense_rows(self) -> Iterator[list[float]]:
        """One sample at a time: a whole matrix of clusters can hold a hundred million cells."""
        filled = self.cells.partition_by("sample", as_dict=True, include_key=False)
        for sample in range(self.samples.height):
            row: list[float] = [0] * self.taxa.height
            for taxon, value in filled[sample,].iter_rows() if (sample,) in filled else ():
                row[taxon] = value
            yield row


@dataclass(frozen=True)
class Results:
    request: Request
    rank: str
    rows: pl.DataFrame
    """One row per sample and taxon."""
    samples: pl.DataFrame
    """Every sample, with its status and the sheet's columns."""
    methods: str
    inputs: str

    @property
    def title(self) -> str:
        return title_of(self.request.study)

    @property
    def lineage(self) -> list[str]:
        return lineage_to(self.rank)

    def about(self, matrix: bool = False) -> dict[str, str]:
        return {
            "Title": self.title,
            "Rank": self.rank,
            **({"Matrix": VALUES[self.request.value]} if matrix else {}),
            "Intervals": "`lower` and `upper` bound a 90% interval.",
            "Missing": "A sample whose status is not `ok` is missing, not empty. Blank is never zero.",
            "Effort": "`trap_days` is each sample's trapping effort. Counts are not divided by it.",
            "Seed of draws": str(self.request.seed),
            "Methods": self.methods,
            "Inputs": self.inputs,
        }

    def about_text(self, matrix: bool = False) -> str:
        return "".join(f"{name}: {text}\n" for name, text in self.about(matrix).items())

    def long_table(self) -> pl.DataFrame:
        """The rows with each sample's effort. A sample without rows has one, blank but for its status."""
        table = self.samples.select("sample_code", "status", "detail", *EFFORT).join(
            self.rows, "sample_code", "left", maintain_order="left_right"
        )
        days = pl.when(pl.col("trap_days") > 0).then("trap_days")
        first = ("sample_code", "status", "rank", "taxon", "estimate", "lower", "upper")
        return table.select(
            *first,
            (pl.col("estimate") / days).alias("estimate_per_trap_day"),
            *(name for name in self.rows.columns if name not in first),
            *EFFORT,
            "detail",
        )

    def matrix(self) -> Matrix:
        value = self.request.value
        known = {
            "reads": pl.col("has_reads"),
            "presence": pl.col("has_reads"),
            "share": pl.col("status").is_in(["ok", "no_count"])
            & pl.col("sample_code").is_in(self.rows.drop_nulls("share")["sample_code"].implode()),
        }.get(value, pl.col("status") == "ok")
        samples, missing = self.samples.filter(known), self.samples.remove(known)
        cells = (
            self.rows.select("sample_code", "taxon", *self.lineage, value=_COLUMNS.get(value, value))
            .filter(pl.col("value") > 0)
            .join(samples.select("sample_code").with_row_index("sample"), "sample_code")
        )
        # A name under two parents is one column, with the lineage that its rows agree on.
        agreed = [pl.when(pl.col(r).n_unique() == 1).then(pl.col(r).first()) for r in self.lineage]
        taxa = cells.group_by("taxon").agg(agreed).sort(*self.lineage, "taxon", nulls_last=True)
        cells = cells.join(taxa.select("taxon").with_row_index("position"), "taxon")
        cells = cells.select("sample", taxon="position", value="value").sort("sample", "taxon")
        return Matrix(samples, missing, taxa, cells)

    def filled_matrix(self) -> Matrix:
        """The matrix for a format that holds nothing else, with a word on the samples that it lacks."""
        matrix, value = self.matrix(), self.request.value
        if matrix.cells.is_empty():
            hint = (
                "" if value in ("reads", "presence") else " Without image counts, try --value share or reads."
            )
            raise DataError(f"No sample has a value for `{value}`; `sample_status` says why.{hint}")
        if not matrix.missing.is_empty():
            reasons = matrix.missing["status"].value_counts().sort("status").iter_rows()
            self.request.say(
                f"{matrix.missing.height:,} sample(s) have no `{value}` and are listed apart, not as zeros: "
                + ", ".join(f"{count:,} {status}" for status, count in reasons)
            )
        return matrix


def lineage_to(rank: str) -> list[str]:
    return list(RANKS if rank == "cluster" else RANKS[: RANKS.index(rank) + 1])


def load_results(request: Request) -> Results:
    with PublishedLake(request.study.directory).connect() as connection:
        return read_results(connection, request)


def read_results(connection: duckdb.DuckDBPyConnection, request: Request) -> Results:
    rank = request.rank or usual_rank(connection)
    if rank not in (*RANKS, "cluster"):
        raise UsageError(f"There is no rank {rank!r}. Choose one of: {', '.join(RANKS)}, cluster.")
    sheet = connection.sql("FROM samples ORDER BY sample_code").pl()
    sheet = sheet.rename({name: f"sheet_{name}" for name in _OWN_SAMPLE_COLUMNS if name in sheet.columns})
    samples = sheet.join(connection.sql(_SAMPLE_STATES).pl(), "sample_code", "left", maintain_order="left")
    samples = samples.select("sample_code", *_OWN_SAMPLE_COLUMNS, *sheet.columns[1:])
    if samples.is_empty():
        raise DataError("The study has no samples. Name its inputs in study.toml, then `traplake run`.")
    lineage = lineage_to(rank)
    sequenced = pl.col("sample_code").is_in(samples.filter("has_reads")["sample_code"].implode())
    rows = (
        connection.sql("FROM abundance WHERE rank = ?", params=[rank])
        .pl()
        .sort("sample_code", *lineage, "taxon", nulls_last=True)
        .with_columns(read_count=pl.when(sequenced).then("read_count"))
        .select(
            *("sample_code", "rank", "taxon", "estimate", "lower", "upper", "share"),
            _whole_numbers(samples["sample_code"], request.seed).alias("draw"),
            "read_count",
            (pl.col("read_count") > 0).cast(pl.Int64).alias("presence"),
            *("biomass_g", "method", *lineage),
        )
    )
    return Results(request, rank, rows, samples, describe_methods(connection), describe_inputs(connection))


def usual_rank(connection: duckdb.DuckDBPyConnection) -> str:
    """Family, unless no cluster is named that far."""
    (unnamed,) = connection.sql("SELECT count(*) > 0 AND count(family) = 0 FROM abundance").fetchall()[0]
    return "cluster" if unnamed else "family"


def _whole_numbers(codes: pl.Series, seed: int) -> pl.Expr:
    """Systematic sampling along rows in taxonomic order.

    Each estimate goes up or down to a whole number, unbiased, so a taxon of 0.2 is drawn once in
    five seeds and never rounded away. The sample's total is kept, and the ranks add up.
    """
    digests = (hashlib.sha256(f"{seed}:{code}".encode()).digest() for code in codes)
    starts = [(int.from_bytes(digest[:4]) + 0.5) / 2**32 for digest in digests]
    start = pl.col("sample_code").replace_strict(codes, starts, return_dtype=pl.Float64)
    reached = (pl.col("estimate").cum_sum().round(6) + start).floor()
    return (reached - reached.shift(fill_value=0)).over("sample_code").cast(pl.Int64)
