"""Estimated individuals per sample and taxon."""

from traplake.lake.schema import NUMBER, TEXT, Column, Table
from traplake.lake.tables.common import SAMPLE_CODE, rank_columns

ABUNDANCE = Table(
    "abundance",
    "Individuals by sample, rank and taxon. Every rank divides the same total, so never sum across ranks.",
    key=("sample_code", "rank", "taxon"),
    columns=(
        SAMPLE_CODE,
        Column("rank", TEXT, "`phylum`, `class`, `order`, `family`, `genus`, `species` or `cluster`."),
        Column("taxon", TEXT, "The taxon; animals without a name at this rank are `unclassified <parent>`."),
        Column("share", NUMBER, "Estimated share of the sample's individuals, from 0 to 1."),
        Column("estimate", NUMBER, "Estimated individuals; null where the sample has no image count."),
        Column("lower", NUMBER, "Lower end of the 90% interval."),
        Column("upper", NUMBER, "Upper end of the 90% interval."),
        Column("method", TEXT, "The estimator."),
        Column("read_count", NUMBER, "Reads observed for the taxon."),
        Column("biomass_g", NUMBER, "The taxon's part of the sample's wet mass."),
        *rank_columns(),
    ),
)

SAMPLE_STATUS = Table(
    "sample_status",
    "One row per sample: whether it has estimates. A sample that is not `ok` is missing, not empty.",
    key=("sample_code",),
    columns=(
        SAMPLE_CODE,
        Column("status", TEXT, "`ok`, or why there is no estimate."),
        Column("detail", TEXT, "The reason in words."),
    ),
)
