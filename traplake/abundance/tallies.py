"""Counted animals, from photos or from sorting, tied to the clusters that they may belong to."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from traplake.abundance.catches import Catches
from traplake.abundance.lineages import GROUP_RANKS, LEVELS, Flags, Floats, Integers, numbered

_BIT = {rank: 1 << at for at, rank in enumerate(GROUP_RANKS)}
# Animals that are named only to a high rank go to taxa that fall short, and by this weight to those that
# have been counted already. Masks go unlabelled for their taxon's looks, but barcodes fail at random.
_MASK_OVERFLOW, _SPECIMEN_OVERFLOW = 0.05, 5.0


@dataclass(frozen=True)
class Partition:
    """The entries in groups that each have a known sum."""

    group: Integers
    total: Floats
    """The sum of each entry's group; NaN in a sample that was not counted."""
    looseness: Floats
    """The share of each entry's sample that was not counted by these groups, but divided among them."""


@dataclass(frozen=True)
class Tallies:
    """Counts of taxa, which may lie within each other. No animal is in two of them."""

    members: Integers
    """For each rank in use, from the lowest: the tally that each entry falls under, or -1."""
    counts: Floats
    totals: Floats
    """All animals of each sample; NaN where it was not counted."""
    missed: pl.DataFrame
    """Counts of taxa without reads: `sample`, LEVELS and `count`."""
    overflow: float = _MASK_OVERFLOW

    def take(self, entries: Flags) -> "Tallies":
        return replace(self, members=self.members.compress(entries, axis=1))

    def divide(self, catches: Catches, weights: Floats) -> Floats:
        """Individuals in each entry: every tally goes to those of its entries that still fall short."""
        expected = catches.shares(weights) * np.nan_to_num(self.totals)[catches.sample] + 1e-12
        given = np.zeros(len(catches))
        for members in self.members:
            inside = members >= 0
            tally = members[inside]
            room = (np.maximum(expected - given, 0) + self.overflow * given)[inside]
            given[inside] += self.counts[tally] * room / np.bincount(tally, room)[tally]
        return given

    def partition(self, catches: Catches) -> Partition:
        """Each entry with the others whose lowest tally is the same."""
        lowest = self.members[(self.members >= 0).argmax(0), np.arange(len(catches))]
        group = numbered(np.where(lowest >= 0, lowest, -1 - catches.sample))
        given = self.divide(catches, catches.reads**0.25)
        total = np.bincount(group, given)[group]
        own = np.append(self.counts, 0)[lowest]
        inherited = catches.shares(given) * np.maximum(1 - own / np.maximum(total, 1e-12), 0)
        counted = ~np.isnan(self.totals[catches.sample])
        return Partition(group, np.where(counted, total, np.nan), catches.sums(inherited)[catches.sample])


def only_totals(catches: Catches, totals: Floats) -> Tallies:
    missed = pl.DataFrame(
        schema={"sample": pl.Int64, **dict.fromkeys(LEVELS, pl.String), "count": pl.Float64}
    )
    return Tallies(catches.sample[None], np.nan_to_num(totals), totals, missed)


def tie(counts: pl.DataFrame, catches: Catches, *, sorted_: bool = False) -> Tallies:
    """Tie counts to entries. `counts` has `sample`, GROUP_RANKS, `count` and `exclusive`.

    An exclusive count leaves out the taxa below it that have counts of their own. A count whose name no
    cluster has moves up to a higher name if the sample's clusters have no names at its rank. For
    `sorted_` animals it is enough that one cluster under the higher name has none: sorters and references
    often name the same animal to different ranks.
    """
    totals = np.full(len(catches.samples), np.nan)
    totals[counts["sample"]] = np.bincount(counts["sample"], counts["count"])[counts["sample"]]
    gaps = catches.clusters.select(pl.sum_horizontal(pl.col(r).is_null() * b for r, b in _BIT.items()))
    counted = np.flatnonzero(~np.isnan(totals[catches.sample]))
    cluster = catches.cluster[counted]
    entries = pl.DataFrame({"sample": catches.sample[counted], "gaps": gaps.to_series().gather(cluster)})
    if not sorted_:
        entries = entries.with_columns(pl.col("gaps").bitwise_and().over("sample"))
    # `gaps` has a bit for each rank without a name, `failed` for each at which a count found no entry.
    pending, missed = counts.with_columns(failed=pl.lit(0), root=pl.lit("")), []
    members, sums, claimed = [], [np.zeros(0)], np.zeros(len(counted), bool)
    for rank in (*reversed(GROUP_RANKS), "root"):
        if pending[rank].null_count() == len(pending):
            continue
        names = pl.lit("") if rank == "root" else catches.clusters[rank].gather(cluster)
        named = entries.with_columns(**{rank: names})
        for exclusive in pending.drop_nulls(rank)["exclusive"].unique().sort(descending=True):
            open_ = named.with_columns(pl.when(pl.Series(~claimed) | (not exclusive)).then(rank))
            tied, pending = _match(pending, open_, rank, exclusive)
            if len(tied):
                member, count = _members(tied, open_, rank, sum(map(len, sums)))
                members.append(member)
                sums.append(count)
                claimed = claimed | (member >= 0)
        here = pl.col(rank).is_not_null()
        if rank == "cluster":
            missed.append(pending.filter(here))
            pending = pending.filter(~here)
        elif rank not in ("bin_uri", "root"):
            pending = pending.with_columns(failed=pl.col("failed") + here * _BIT[rank])
    left = pl.concat([*missed, pending]).filter(pl.col("count") > 0).select("sample", *LEVELS, "count")
    everywhere = np.full((max(len(members), 1), len(catches)), -1)
    everywhere[:, counted] = members or -1
    overflow = _SPECIMEN_OVERFLOW if sorted_ else _MASK_OVERFLOW
    return Tallies(everywhere, np.concatenate(sums), totals, left, overflow)


def _match(
    pending: pl.DataFrame, entries: pl.DataFrame, rank: str, exclusive: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The counts that have entries at this rank, and the others."""
    groups = entries.group_by("sample", rank).agg(pl.col("gaps").bitwise_or())
    found = pending.join(groups, on=["sample", rank], how="left", maintain_order="left")
    fits = ((pl.col("gaps") & pl.col("failed")) == pl.col("failed")) & (pl.col("exclusive") == exclusive)
    return found.filter(fits), found.remove(fits).drop("gaps")


def _members(tied: pl.DataFrame, entries: pl.DataFrame, rank: str, first: int) -> tuple[Integers, Floats]:
    """Each entry's tally, numbered from `first`, and each tally's count."""
    key = ["sample", rank]
    tallies = tied.select(key).unique(maintain_order=True).with_row_index("tally")

    def tally_of(frame: pl.DataFrame) -> pl.Series:
        return frame.join(tallies, on=key, how="left", maintain_order="left")["tally"].cast(pl.Int64)

    return (tally_of(entries) + first).fill_null(-1).to_numpy(), np.asarray(
        np.bincount(tally_of(tied), tied["count"]), float
    )
