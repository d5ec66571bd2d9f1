"""Individually barcoded specimens and the taxonomy."""

import polars as pl

from traplake.lake.schema import INTEGER, TEXT, Column, Table
from traplake.lake.tables.common import rank_columns

BOLD_RANKS = ("kingdom", "phylum", "class", "order", "family", "subfamily", "genus", "species")
TAXON_RANKS = (
    *("kingdom", "phylum", "subphylum", "class", "order", "suborder", "infraorder", "informal_group"),
    *("superfamily", "family", "subfamily", "genus", "species"),
)
"""The twelve ranks of MassID45's paper, and the level that holds its "microlepidoptera"."""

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

SPECIMENS_LEFT_OUT = Table(
    "specimens_left_out",
    "Specimens of the BOLD files that are not in `specimens`.",
    key=("reason", "field_id"),
    columns=(
        Column("reason", TEXT, "`sample not taken` (see downloads.samples) or `no ID`."),
        Column("field_id", TEXT, "Their bulk sample."),
        Column("count", INTEGER, "Specimens."),
    ),
)

_TAXON_ID = Column("taxon_id", TEXT, "The taxon.", refers_to="taxa.taxon_id")

TAXA = Table(
    "taxa",
    "Every taxon that the study names, and its ancestors. Homonyms are separate rows: group by `taxon_id`.",
    key=("taxon_id",),
    columns=(
        Column("taxon_id", TEXT, "The name and a digest of the lineage."),
        Column("parent_id", TEXT, "The nearest named ancestor.", refers_to="taxa.taxon_id"),
        Column("rank", TEXT, "The name of the lineage column that the taxon ends in."),
        Column("rank_level", INTEGER, "That rank's place, from 1 for kingdom to 13 for species."),
        Column("name", TEXT, "Its name."),
        *rank_columns(TAXON_RANKS),
        Column("lineage_ids", pl.List(TEXT), "Its ancestors and itself. Unnest it to roll up to every rank."),
    ),
)

TAXON_LINEAGES = Table(
    "taxon_lineages",
    "The taxon of each lineage as `specimens` and the DNA tables spell it. See the lineage_of_ views.",
    key=BOLD_RANKS,
    columns=(*rank_columns(BOLD_RANKS), _TAXON_ID),
)

TAXON_NAMES = Table(
    "taxon_names",
    "The taxon of each bare name, as in `annotations`, `given_counts` and `sorted_counts`.",
    key=("name",),
    columns=(
        Column("name", TEXT, "As given."),
        _TAXON_ID,
        Column("status", TEXT, "`ok`; `ambiguous`, with the homonyms' common ancestor; or `unknown`."),
    ),
)
