"""Estimated individuals per sample and taxon, and the evidence for the method that gave them."""

from traplake.lake.schema import DATE, FLAG, INTEGER, NUMBER, TEXT, Column, Table
from traplake.lake.tables.common import SAMPLE_CODE, URI, rank_columns

_RANK = Column("rank", TEXT, "`phylum`, `class`, `order`, `family`, `genus`, `species` or `cluster`.")
_TAXON = Column("taxon", TEXT, "The taxon; animals without a name at this rank are `unclassified <parent>`.")
_INTERVAL = (
    Column("lower", NUMBER, "Lower end of the 90% interval."),
    Column("upper", NUMBER, "Upper end of the 90% interval."),
)
_METHOD = Column("method", TEXT, "The estimator, such as `read_share`, `fourth_root` or `model`.")
_LEFT_OUT = Column("left_out", TEXT, "What the fit did not see: the `sample`, or its whole `site`.")

ABUNDANCE = Table(
    "abundance",
    "Individuals by sample, rank and taxon. Every rank divides the same total, so never sum across ranks.",
    key=("sample_code", "rank", "taxon"),
    columns=(
        SAMPLE_CODE,
        _RANK,
        _TAXON,
        Column("share", NUMBER, "Estimated share of the sample's individuals, from 0 to 1."),
        Column("estimate", NUMBER, "Estimated individuals; null where the sample has no image count."),
        *_INTERVAL,
        _METHOD,
        Column(
            "read_count", INTEGER, "Reads observed for the taxon; 0 for animals that only the photos show."
        ),
        Column("biomass_g", NUMBER, "The taxon's part of the wet mass; null without masks and a wet mass."),
        *rank_columns(),
    ),
)

SAMPLE_STATUS = Table(
    "sample_status",
    "One row per sample: whether it has estimates. A sample that is not `ok` is missing, not empty.",
    key=("sample_code",),
    columns=(
        SAMPLE_CODE,
        Column("status", TEXT, "`ok`, or why there is no estimate. With `no_count` there are still shares."),
        Column("detail", TEXT, "The reason in words."),
        Column("total", NUMBER, "Individuals: the image count, corrected for any measured undercount."),
        Column(
            "measured_errors", TEXT, "Errors that this study measured: `dna`, `count`, `both` or `neither`."
        ),
        Column(
            "outside_scope", TEXT, "How the catch differs from the calibration's, which widens intervals."
        ),
    ),
)

GIVEN_CALIBRATION = Table(
    "given_calibration",
    "The calibration file that the study names, if any. Query `calibration` for the one that is used.",
    key=("uri",),
    columns=(URI, Column("content", TEXT, "The calibration as JSON.")),
)

CALIBRATION = Table(
    "calibration",
    "One row: the calibration behind `abundance`, and its scope. Empty if there are no usable reads.",
    key=("source",),
    columns=(
        Column("source", TEXT, "`study` (its own sorted samples), `file` or `default`."),
        _METHOD,
        Column("description", TEXT, "What it rests on, as a sentence."),
        Column("sample_count", INTEGER, "Sorted samples that it was fitted to."),
        Column("site_count", INTEGER, "Their sites."),
        Column("specimen_count", NUMBER, "Their specimens."),
        Column("family_count", INTEGER, "Their families with reads."),
        Column("smallest_total", NUMBER, "Individuals in the smallest of them."),
        Column("largest_total", NUMBER, "Individuals in the largest."),
        Column("first_collected_on", DATE, "Their first collection date."),
        Column("last_collected_on", DATE, "Their last collection date."),
        Column("content", TEXT, "The whole calibration as JSON, as `traplake export` saves it."),
    ),
)

HELD_OUT_ESTIMATES = Table(
    "held_out_estimates",
    "The chosen method's estimates beside true counts, each from a fit that did not see the sample.",
    key=("left_out", "sample_code", "rank", "taxon"),
    columns=(
        _LEFT_OUT,
        SAMPLE_CODE,
        _RANK,
        _TAXON,
        Column("true_count", NUMBER, "Sorted individuals."),
        Column("estimate", NUMBER, "Estimated individuals, given the true total; 0 if the DNA missed it."),
        *_INTERVAL,
        _METHOD,
    ),
)

METHOD_SCORES = Table(
    "method_scores",
    "Every method on sorted samples that its fit did not see. Empty without sorted samples.",
    key=("method", "left_out", "rank"),
    columns=(
        _METHOD,
        _LEFT_OUT,
        _RANK,
        Column("sample_count", INTEGER, "Samples scored."),
        Column("error", NUMBER, "Bray–Curtis dissimilarity to the true counts, averaged over samples."),
        Column("interval_score", NUMBER, "Width of the interval plus 20 times the distance of a miss."),
        Column("coverage", NUMBER, "Share of true counts that lie within their interval."),
        Column("chosen", FLAG, "`abundance` comes from this method."),
    ),
)
