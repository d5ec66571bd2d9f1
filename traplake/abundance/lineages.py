"""Lineages as the estimator needs them: labelled at every rank, numbered as a tree, and found by name."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib import resources

import numpy as np
import polars as pl
from numpy.typing import NDArray

from traplake.lake.tables.common import RANKS
from traplake.lake.tables.specimens import TAXON_RANKS

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

LEVELS = (*RANKS, "cluster")
"""The ranks of `abundance`."""
GROUP_RANKS = (*TAXON_RANKS, "bin_uri", "cluster")
"""Every rank at which animals may have been counted, from the highest."""
USUAL_LENGTH_MM = 3.5


def with_ranks(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with a column for each of GROUP_RANKS."""
    return frame.with_columns(pl.lit(None, pl.String).alias(r) for r in GROUP_RANKS if r not in frame.columns)


def label(level: str) -> pl.Expr:
    """The name at a rank, or `unclassified` and the nearest name above."""
    above = LEVELS[: LEVELS.index(level)][::-1]
    return pl.coalesce(level, *("unclassified " + pl.col(rank) for rank in above), pl.lit("unclassified"))


def numbered(values: pl.Series | Integers) -> Integers:
    """Each value's place among the distinct values, from 0."""
    if isinstance(values, pl.Series):
        return values.cast(pl.Enum(values.unique().sort())).to_physical().to_numpy().astype(np.int64)
    return np.unique(values, return_inverse=True)[1]


def branches(clusters: pl.DataFrame) -> Integers:
    """Each cluster's node at every one of LEVELS.

    A name is one node, under the parent that its first row gives it, so that two references need not
    agree above it. Clusters without a name at a rank are not known to be related, and share no node.
    """
    # Imported OTUs of different studies may have the same id, but hardly the same name as well.
    nodes = [numbered(clusters.select(label("species") + "|" + pl.col("cluster")).to_series())]
    for rank in reversed(RANKS):
        first = np.unique(nodes[0], return_index=True)[1][nodes[0]]
        names = clusters[rank].rank("dense").fill_null(0).to_numpy().astype(np.int64)[first]
        nodes.insert(0, numbered(np.where(names > 0, -names, nodes[0])))
    return np.array(nodes)


@cache
def body_lengths() -> pl.DataFrame:
    """Rough adult lengths of the usual classes, orders and families in trap catches."""
    content = resources.files(__package__).joinpath("body_lengths.csv").read_bytes()
    return with_ranks(pl.read_csv(content).with_columns(phylum=pl.lit("Arthropoda")))


def log_lengths(lineages: pl.DataFrame) -> Floats:
    """The logarithm of each lineage's usual length, as a multiple of USUAL_LENGTH_MM."""
    lengths = dict(body_lengths().select(pl.coalesce("family", "order", "class"), "length_mm").iter_rows())
    known = (
        pl.col(rank).replace_strict(lengths, default=None, return_dtype=pl.Float64)
        for rank in ("family", "order", "class")
    )
    return np.log(lineages.select(pl.coalesce(*known, USUAL_LENGTH_MM)).to_numpy()[:, 0] / USUAL_LENGTH_MM)


def spelling(name: pl.Expr) -> pl.Expr:
    """A name without what differs between two people's tables."""
    return name.str.to_lowercase().str.replace_all(r"[\s_]+", " ").str.strip_chars()


def look_up(names: Iterable[str], sources: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The lineage of each `taxon`, from the first source that has it. Unknown names have no row.

    A species that no source has is placed in its genus, and a name in -idae is taken for a family.
    """
    taxon = pl.col("taxon").str.replace_all("_", " ")
    wanted = pl.DataFrame({"taxon": sorted(names)}, {"taxon": pl.String}).with_columns(
        key=spelling(taxon), first_word=spelling(taxon).str.split(" ").list.first()
    )
    if wanted.is_empty():
        return with_ranks(wanted.select("taxon"))
    keys = pl.concat([wanted["key"], wanted["first_word"]]).implode()
    known = pl.concat(
        with_ranks(source)
        .lazy()
        .filter(spelling(pl.col(rank)).is_in(keys))
        .select(*GROUP_RANKS[: depth + 1], key=spelling(pl.col(rank)))
        .unique("key", keep="first", maintain_order=True)
        .select(
            "key",
            *(r if at <= depth else pl.lit(None, pl.String).alias(r) for at, r in enumerate(GROUP_RANKS)),
        )
        for source in (*sources, body_lengths())
        for depth, rank in enumerate(GROUP_RANKS)
    ).collect()
    known = known.unique("key", keep="first", maintain_order=True)
    exact = wanted.join(known, on="key")
    rest = wanted.join(known, on="key", how="anti")
    is_species = pl.col("genus").is_not_null() & ~pl.col("key").str.contains(r" (spp?|indet|other)\b")
    by_first_word = rest.join(known, left_on="first_word", right_on="key").with_columns(
        species=pl.when(is_species).then(taxon)
    )
    families = rest.filter(pl.col("key").str.contains(r"^\w+idae$")).with_columns(
        family=taxon.str.to_titlecase()
    )
    found = pl.concat([exact, by_first_word, families], how="diagonal")
    return found.select("taxon", *GROUP_RANKS).unique("taxon", keep="first", maintain_order=True)
