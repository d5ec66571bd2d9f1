"""Samples, the counts that users bring, and what was wrong with the inputs."""

from traplake.lake.schema import DATE, FLAG, INTEGER, NUMBER, TEXT, Column, Table
from traplake.lake.tables.common import SAMPLE_CODE

_SAMPLE_COLUMNS = (
    Column("sample_code", TEXT, "The bulk sample's code, which ties every table."),
    Column("site", TEXT, "Where the trap stood."),
    Column("trap_id", TEXT, "The trap."),
    Column("latitude", NUMBER, "Decimal degrees north, WGS 84."),
    Column("longitude", NUMBER, "Decimal degrees east, WGS 84."),
    Column("placed_on", DATE, "First day of trapping."),
    Column("collected_on", DATE, "Day the catch was collected."),
    Column("trap_days", NUMBER, "Trapping effort: as given, else the days from placement to collection."),
    Column("wet_mass_g", NUMBER, "Wet mass of the catch."),
    Column("fully_sorted", FLAG, "Every animal was sorted, so the sample's specimens are a true count."),
    Column("sheet_problem", TEXT, "Why the sample sheet does not say which catch this is; null if it does."),
)

SAMPLE_SHEET = Table(
    "sample_sheet",
    "The sample sheet as read. Empty if the study has none; query `samples` instead.",
    key=("sample_code",),
    columns=_SAMPLE_COLUMNS,
    keeps_other_columns=True,
)

SAMPLES = Table(
    "samples",
    "One row per bulk sample: from the sample sheet, with its other columns, or else from the other inputs.",
    key=("sample_code",),
    columns=_SAMPLE_COLUMNS,
    keeps_other_columns=True,
)

GIVEN_COUNTS = Table(
    "given_counts",
    "Image counts made elsewhere, as given. Query `image_counts` for the count that is used.",
    key=("sample_code", "taxon"),
    columns=(
        SAMPLE_CODE,
        Column("taxon", TEXT, "The group counted; null for animals in no group. A sample's rows add up."),
        Column("count", NUMBER, "Individuals."),
    ),
)

SORTED_COUNTS = Table(
    "sorted_counts",
    "True counts of fully sorted samples, as given.",
    key=("sample_code", "taxon"),
    columns=(
        SAMPLE_CODE,
        Column("taxon", TEXT, "A name at any rank, or an OTU; null for animals with no name."),
        Column("count", NUMBER, "Individuals."),
    ),
)

PROBLEMS = Table(
    "problems",
    "What was wrong or left out in the inputs, in the words that `check` and `run` print.",
    key=("position",),
    columns=(
        Column("position", INTEGER, "Order of appearance."),
        Column("step", TEXT, "The step that found it."),
        Column("severity", TEXT, "`error`, `warning` or `note`."),
        Column("sample_code", TEXT, "The sample concerned, if there is just one."),
        Column("message", TEXT, "What, where, and the remedy."),
    ),
)
