"""Individually barcoded specimens and the taxonomy."""

from traplake.lake.schema import TEXT, Column, Table
from traplake.lake.tables.common import rank_columns

SPECIMENS = Table(
    "specimens",
    "One row per specimen.",
    key=("specimen_id",),
    columns=(
        Column("specimen_id", TEXT, "BOLD's `sampleid`."),
        Column("sample_code", TEXT, "BOLD's `fieldid`: the bulk sample, which need not be in this study."),
        Column("bin_uri", TEXT, "The Barcode Index Number."),
        *rank_columns(),
        Column("sequence", TEXT, "The COI barcode, without gaps."),
    ),
)

SPECIMEN_IMAGES = Table(
    "specimen_images",
    "One row per photo of a specimen.",
    key=("specimen_id", "uri"),
    columns=(
        Column("specimen_id", TEXT, "The specimen.", refers_to="specimens.specimen_id"),
        Column("uri", TEXT, "The photo: a URL, or a path from the study's folder."),
        Column("licence", TEXT, "The photo's licence, in its owner's words."),
    ),
)
