"""Tables of counted individuals: `sample,count` or `sample,taxon,count`."""

import polars as pl

from traplake.errors import DataError, Problem
from traplake.sources import cells
from traplake.sources.codes import SAMPLE_COLUMN_NAMES, SampleCodes, listed, unmatched
from traplake.sources.tabular import LINE, has_column, is_total, read_sheet

_COUNT_NAMES = (
    *("count", "counts", "individuals", "individual_count", "abundance"),
    *("specimens", "number", "n", "total"),
)
_TAXON_NAMES = (
    *("taxon", "taxa", "otu", "otu_id", "cluster", "scientific_name", "group"),
    *("species", "genus", "family", "order", "class"),
)


def read_counts(location: str, codes: SampleCodes) -> tuple[pl.DataFrame, list[Problem]]:
    """Counts by sample and taxon. Rows of one taxon are summed; a sample with an empty count has none."""
    sheet = read_sheet(location, has_column(*SAMPLE_COLUMN_NAMES))
    sample_column = sheet.require(("sample", *SAMPLE_COLUMN_NAMES))
    # With a column per rank, a row's taxon is the lowest one that it fills.
    taxa = [sheet.text(column) for name in _TAXON_NAMES if (column := sheet.find([name]))]
    frame = pl.DataFrame(
        {
            "given": sheet.frame[sample_column],
            "taxon": pl.select(pl.coalesce(taxa or [sheet.text(None)])).to_series(),
            "count": cells.counts(sheet, sheet.require(_COUNT_NAMES)),
            LINE: sheet.lines,
        }
    )
    if len(nameless := frame.filter(pl.col("given").is_null())):
        raise DataError(f"{location}, line {nameless[LINE][0]}: no sample code. Give one in every row.")
    matches = {given: codes.match(given) for given in frame["given"].unique()}
    problems = unmatched(f"Rows of {location}", (given for given, code in matches.items() if code is None))
    frame = frame.with_columns(
        sample_code=pl.col("given").replace_strict(matches, return_dtype=pl.String)
    ).drop_nulls("sample_code")

    repeated = frame.filter(pl.col("sample_code").is_duplicated()) if not taxa else frame.clear()
    for code, lines in repeated.group_by("sample_code", maintain_order=True).agg(LINE).rows():
        message = (
            f"{location}, lines {listed(map(str, lines))}: sample code {code} is repeated. Give one total."
        )
        problems.append(Problem("error", message, code))
    empty = frame.filter(pl.col("count").is_null()).unique("sample_code", keep="first", maintain_order=True)
    for code, line in empty.select("sample_code", LINE).rows():
        message = (
            f"{location}, line {line}: the count is empty, so {code} has no total. Write 0 if it is zero."
        )
        problems.append(Problem("warning", message, code))
    usable = frame.join(pl.concat([repeated, empty]), on="sample_code", how="anti")
    usable = _totals_as_remainders(usable, location)
    return usable.group_by("sample_code", "taxon").agg(pl.col("count").sum()), problems


def _totals_as_remainders(frame: pl.DataFrame, location: str) -> pl.DataFrame:
    """A sample's row labelled Total keeps only the animals that its other rows do not name."""
    total = pl.col("taxon").is_in([t for t in frame["taxon"].unique() if is_total(t)]).fill_null(False)
    named = pl.col("count").filter(~total).sum().over("sample_code")
    frame = frame.with_columns(
        count=pl.when(total).then(pl.col("count") - named).otherwise("count"),
        taxon=pl.when(~total).then("taxon"),
    )
    if len(short := frame.filter(pl.col("count") < 0)):
        raise DataError(f"{location}, line {short[LINE][0]}: the total is less than its parts. Correct it.")
    return frame
