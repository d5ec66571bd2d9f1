"""What exports and the report say about how the tables were made."""

from traplake.lake.schema import TEXT, Column, Table

PROVENANCE = Table(
    "provenance",
    "The inputs and settings behind these tables, which study.toml may have moved on from.",
    key=("section", "name", "value"),
    columns=(
        Column("section", TEXT, "The section of study.toml, or `software`."),
        Column("name", TEXT, "The setting."),
        Column("value", TEXT, "Its value; of a file or folder, only the name."),
        Column("digest", TEXT, "SHA-256 of an input that is a single file."),
    ),
)
