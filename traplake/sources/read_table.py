"""Read tables made by other tools: OTUs × samples, samples × sequences, or one row per sample and OTU."""

import re
from dataclasses import dataclass

import polars as pl

from traplake.errors import DataError, Problem
from traplake.sources import cells
from traplake.sources.codes import SAMPLE_COLUMN_NAMES, SampleCodes, listed
from traplake.sources.fastq_names import Library, label_of
from traplake.sources.lineages import SEQUENCE_COLUMN_NAMES, name_columns
from traplake.sources.read_taxa import OTU_COLUMN_NAMES, describe_otus, is_sequence, otu_ids, read_otu_sheet
from traplake.sources.tabular import LINE, Sheet, fold, is_total

_COUNT_NAMES = ("reads", "read_count", "abundance", "count", "n_reads")
_NOT_SAMPLES = {
    *("size", "totalreads", "readcount", "reads", "abundance", "count", "length", "seqlength", "sort"),
    *("similarity", "identity", "pctidentity", "pident", "confidence", "evalue", "bitscore", "taxid"),
    *("records", "spread", "cloud", "quality", "chimera", "sequenceidx", "sumreads", "readsum"),
}
# What APSCALE and DADA2 leave of their intermediate files' names.
_STAGES = re.compile(r"(_PE)?(_trimmed|_filtered|_dereplicated|_denoised)+$|_[FR]_filt$")


@dataclass(frozen=True)
class ReadTable:
    libraries: list[Library]
    reads: pl.DataFrame
    """library, variant_id and read_count, without zeros."""
    otus: pl.DataFrame
    """What the table itself says of each OTU: its sequence, and perhaps its names."""
    problems: list[Problem]


def read_read_table(location: str, codes: SampleCodes) -> ReadTable:
    sheet = read_otu_sheet(location)
    sample, otu = sheet.find(("library", *SAMPLE_COLUMN_NAMES)), sheet.find(OTU_COLUMN_NAMES)
    if sample and otu and (count := sheet.find(_COUNT_NAMES)):
        return _long(sheet, sample, otu, count)
    first, *others = sheet.columns
    if not others:
        raise DataError(f"{location} has one column. Give a row per OTU, and a column of reads per sample.")

    def known(names: list[str]) -> int:
        return sum(codes.from_sheet and codes.match(name) is not None for name in names if name)

    by_sample = known(sheet.frame[first].to_list()) > known(others) or (sample == first and not known(others))
    if by_sample or is_sequence(pl.Series(others[-1:])).all():
        return _wide(sheet, first, samples_in_rows=True)
    return _wide(sheet, otu or first, samples_in_rows=False)


def _library(name: str) -> Library:
    return Library(name, _STAGES.sub("", label_of(name)))


def _counts(sheet: Sheet, column: str) -> pl.Series:
    values = cells.counts(sheet, column)
    complaint = "is not a whole number. Give reads, not shares or normalised values."
    cells.complain(sheet, column, values != values.round(), complaint, None)
    cells.complain(sheet, column, values > 1e12, "is too large for a count of reads. Correct it.", None)
    return values.cast(pl.Int64)


def _filled(sheet: Sheet, column: str, what: str) -> pl.Series:
    if (empty := sheet.frame[column].is_null()).any():
        raise DataError(f"{sheet.place(empty.arg_true()[0], column)}: no {what}. Give one in every row.")
    return sheet.frame[column]


def _long(sheet: Sheet, sample: str, otu: str, count: str) -> ReadTable:
    names, ids = _filled(sheet, sample, "sample"), otu_ids(_filled(sheet, otu, "OTU"))
    reads = pl.DataFrame({"library": names, "variant_id": ids, "read_count": _counts(sheet, count)})
    reads = reads.group_by("library", "variant_id").sum().filter(pl.col("read_count") > 0)
    otus = describe_otus(sheet, otu).unique("variant_id", keep="first")
    return ReadTable([_library(name) for name in names.unique().sort()], reads, otus, [])


def _wide(sheet: Sheet, key: str, samples_in_rows: bool) -> ReadTable:
    what = "sample" if samples_in_rows else "OTU"
    given = _filled(sheet, key, what)
    labels = given if samples_in_rows else otu_ids(given)
    if len(repeated := labels.is_duplicated().arg_true()):
        raise DataError(
            f"{sheet.place(repeated[0], key)}: the {what} `{given[repeated[0]][:80]}` has more than one row. "
            "Keep one, or rename them."
        )
    described = {key, sheet.find(SEQUENCE_COLUMN_NAMES), *name_columns(sheet).values()}
    columns = [name for name in sheet.columns if name not in described]
    left_out = [name for name in columns if not _holds_reads(sheet, name)]
    if not (columns := [name for name in columns if name not in set(left_out)]):
        raise DataError(f"{sheet.location} has no column of reads among: {listed(sheet.columns, 30)}.")
    heads = otu_ids(pl.Series(columns)).to_list() if samples_in_rows else columns
    parts = []
    for column, head in zip(columns, heads, strict=True):
        counts = _counts(sheet, column)
        rows = (counts > 0).arg_true()
        parts.append(
            pl.DataFrame({"row": labels.gather(rows), "column": head, "read_count": counts.gather(rows)})
        )
    roles = ("library", "variant_id") if samples_in_rows else ("variant_id", "library")
    reads = pl.concat(parts, rechunk=True).rename(dict(zip(("row", "column"), roles, strict=True)))
    if samples_in_rows:
        sheet = Sheet(sheet.location, pl.DataFrame({key: columns, LINE: 1}), sheet.separator)
    note = f"{sheet.location}: these columns are not taken as reads: {listed(left_out)}."
    return ReadTable(
        [_library(name) for name in (labels if samples_in_rows else columns)],
        reads.select("library", "variant_id", "read_count"),
        describe_otus(sheet, key),
        [Problem("note", note)] if left_out else [],
    )


def _holds_reads(sheet: Sheet, column: str) -> bool:
    """Whether a column is a sample's. One with a few slips in it still is, so that those are reported."""
    if is_total(column) or fold(column) in _NOT_SAMPLES or re.fullmatch(r"column \d+", column):
        return False
    text = sheet.text(column).drop_nulls().head(50)
    return 2 * text.str.contains(r"^[+-]?\d[\d\s.,'’]*([eE][+-]?\d+)?$").sum() >= len(text)
