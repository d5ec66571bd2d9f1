"""Lists of what was put into a library: spike-ins, or a mock community's members."""

import csv

import polars as pl

from traplake.errors import DataError
from traplake.sources.fasta import is_fasta, plain_sequence, read_fasta, sequence_id
from traplake.sources.lineages import NAME_RANKS, SEQUENCE_COLUMN_NAMES
from traplake.sources.read_taxa import OTU_COLUMN_NAMES, is_sequence
from traplake.sources.tabular import decode, has_column, read_content, read_sheet

_NAME_COLUMNS = ("taxon", "taxa", *reversed(NAME_RANKS), "scientific_name", "name", "spike_in", "spike_ins")
_NAME_COLUMNS += (*OTU_COLUMN_NAMES, "cluster")
_IS_HEADER = has_column(*_NAME_COLUMNS, *SEQUENCE_COLUMN_NAMES)


def read_added_taxa(location: str) -> pl.DataFrame:
    """The name and sequence of each entry of a FASTA file, a table, or a list with an entry on each line."""
    entries = _entries(location)
    if not entries:
        raise DataError(f"{location} lists nothing. Give a taxon or a sequence on each line, or FASTA.")
    rows: dict[str, str | None] = {}
    for name, sequence in entries:
        if name and not sequence and is_sequence(pl.Series([name]))[0]:
            name, sequence = None, name
        sequence = sequence and plain_sequence(sequence)
        if sequence and (not name or rows.get(name, sequence) != sequence):
            name = f"{name or 'sequence'} {sequence_id(sequence)[:8]}"
        if name:
            rows[name] = sequence or rows.get(name)
    return pl.DataFrame(
        {"name": rows.keys(), "sequence": rows.values()}, {"name": pl.String, "sequence": pl.String}
    )


def _entries(location: str) -> list[tuple[str | None, str | None]]:
    content = read_content(location)
    if not content.startswith(b"PK"):
        if is_fasta(location):
            return list(read_fasta(location))
        lines = [line for line in decode(content, location).splitlines() if not line.lstrip().startswith("#")]
        try:
            rows = list(csv.reader(line.replace("\t", ",").replace(";", ",") for line in lines))
        except csv.Error as error:
            raise DataError(f"{location}: {error}. Give a taxon or a sequence on each line.") from error
        if not any(map(_IS_HEADER, rows)):
            return [(cell.strip(), None) for row in rows for cell in row if any(map(str.isalpha, cell))]
    sheet = read_sheet(location, _IS_HEADER)
    if not _IS_HEADER(sheet.columns):
        return [(cell, None) for cell in (sheet.columns[0], *sheet.text(sheet.columns[0]))]
    # With a column per rank, a row stands for the lowest one that it fills.
    columns = {name: sheet.text(sheet.find([name])) for name in _NAME_COLUMNS}
    epithet = pl.col("species").str.contains("^[a-z-]+$") & pl.col("genus").is_not_null()
    names = pl.DataFrame(columns).with_columns(
        species=pl.when(epithet).then(pl.concat_str("genus", "species", separator=" ")).otherwise("species")
    )
    sequences = sheet.text(sheet.find(SEQUENCE_COLUMN_NAMES))
    return list(zip(names.select(pl.coalesce(pl.all())).to_series(), sequences, strict=True))
