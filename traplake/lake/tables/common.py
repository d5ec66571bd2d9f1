"""Columns that many tables share."""

from collections.abc import Iterable

from traplake.lake.schema import TEXT, Column

RANKS = ("phylum", "class", "order", "family", "genus", "species")

SAMPLE_CODE = Column("sample_code", TEXT, "The bulk sample.", refers_to="samples.sample_code")
URI = Column("uri", TEXT, "The file: a URL, or a path from the study's folder.")
DIGEST = Column("digest", TEXT, "SHA-256 of the file.")


def rank_columns(ranks: Iterable[str] = RANKS) -> tuple[Column, ...]:
    return tuple(Column(rank, TEXT, f"Name of the {rank}; null where unknown.") for rank in ranks)
