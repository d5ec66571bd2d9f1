"""Individually barcoded specimens and the taxonomy."""

from traplake.lake.schema import TEXT, Column, Table
from traplake.lake.tables.common import rank_columns

BOLD_RANKS = ("kingdom", "phylum", "class", "order", "family", "subfamily", "genus", "species")

FIELD_ID_SPELLINGS = Table(
    "field_id_spellings",
    "BOLD field IDs that name a sample of the sheet in another spelling, such as another letter case.",
    key=("field_id",),
    columns=(
        Column("field_id", TEXT, "As BOLD has it."),
        Column("sample_code", TEXT, "As the sheet has it.", refers_to="sample_sheet.sample_code"),
    ),
)

SPECIMENS = Table(
    "specimens",
    "One row per specimen, however many markers or files hold it.",
    key=("specimen_id",),
    columns=(
        Column("specimen_id", TEXT, "BOLD's `sampleid`; the process ID where that is missing or repeated."),
        Column("process_id", TEXT, "BOLD's `processid`."),
        Column("sample_code", TEXT, "BOLD's `fieldid`: the bulk sample, which need not be in this study."),
        Column("bin_uri", TEXT, "The Barcode Index Number."),
        *rank_columns(BOLD_RANKS),
        Column("identification", TEXT, "The most precise name, at any rank."),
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
        Column("credit", TEXT, "Who holds the copyright."),
    ),
)
