"""The reads of a study as arrays, with one entry for each sample and cluster."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from traplake.abundance.lineages import (
    LEVELS,
    Flags,
    Floats,
    Integers,
    branches,
    log_lengths,
    numbered,
    with_ranks,
)
from traplake.lake.tables.common import RANKS

# Keeps clusters that are rare in a large study from counting as far rarer than those of a small one.
_OCCUPANCY_FLOOR = 0.05
# Entries' worth of belief that a family does not change between years.
_YEAR_PRIOR = 10


@dataclass(frozen=True)
class Catches:
    samples: pl.DataFrame
    """`sample_code`, `site`, `latitude`, `longitude` and `collected_on`, in the order of the codes."""
    clusters: pl.DataFrame
    """The lineage of each cluster."""
    sample: Integers
    cluster: Integers
    reads: Floats
    relatives: Integers
    """For the sample, and for order, family and genus within it: the group that each entry is in."""
    traits: dict[str, Floats]
    """What says something of an entry's numbers, apart from its own reads."""

    def __len__(self) -> int:
        return len(self.sample)

    def sums(self, values: Floats) -> Floats:
        """The sum of the entries' values in each sample."""
        return np.asarray(np.bincount(self.sample, values, len(self.samples)), float)

    def shares(self, values: Floats) -> Floats:
        """Each entry's share of its sample's sum."""
        return values / np.maximum(self.sums(values), 1e-300)[self.sample]

    def take(self, entries: Flags) -> "Catches":
        """Some of the entries. Samples keep their numbers, and traits stay those of the whole study."""
        if entries.all():
            return self
        used, cluster = np.unique(self.cluster[entries], return_inverse=True)
        return Catches(
            self.samples,
            self.clusters[used],
            self.sample[entries],
            cluster,
            self.reads[entries],
            np.array([numbered(level[entries]) for level in self.relatives]),
            {name: values[entries] for name, values in self.traits.items()},
        )


def gather_catches(reads: pl.DataFrame, samples: pl.DataFrame, taxa: pl.DataFrame) -> Catches:
    """From rows of `cluster_reads`. `taxa` adds the ranks between order and genus, such as suborder."""
    sample, cluster = numbered(reads["sample_code"]), numbered(reads["cluster_id"])
    member = np.zeros(cluster.max() + 1, np.int64)
    member[cluster] = np.arange(len(reads))
    clusters = reads.select(*RANKS, "bin_uri", cluster="cluster_id")[member]
    order = np.argsort(sample * len(clusters) + cluster, kind="stable")
    sample, cluster = sample[order], cluster[order]
    counts, variants = reads.select("read_count", pl.col("variant_count").fill_null(1)).to_numpy().T[:, order]
    clusters = with_ranks(_with_middle_ranks(clusters, taxa))
    nodes = branches(clusters)
    within = [nodes[LEVELS.index(rank)][cluster] for rank in ("order", "family", "genus")]
    relatives = np.array([sample, *(numbered(sample * len(clusters) + node) for node in within)])
    samples = _with_sites(samples.join(reads.select("sample_code"), on="sample_code", how="semi"))

    def shortfall(group: Integers) -> Floats:
        most = np.zeros_like(counts)
        np.maximum.at(most, group, counts)
        return np.log(most[group] / counts)

    _, _, family, genus = relatives
    year = samples["collected_on"].dt.year().fill_null(0).to_numpy().astype(np.int64)[sample]
    traits = {
        "length": log_lengths(clusters)[cluster],
        "occupancy": centred(np.log(np.bincount(cluster)[cluster] / len(samples) + _OCCUPANCY_FLOOR), sample),
        "richness": centred(np.log(np.bincount(family)[family]), sample),
        "variants": centred(np.log(variants.clip(1)), sample),
        "behind_genus": shortfall(genus),
        "behind_family": shortfall(family),
        "year": _year_shift(counts, sample, cluster, numbered(year * len(clusters) + within[1])),
    }
    return Catches(samples, clusters, sample, cluster, counts.astype(float), relatives, traits)


def centred(values: Floats, group: Integers) -> Floats:
    """Each value less the mean of its group."""
    return values - np.bincount(group, values)[group] / np.bincount(group)[group]


def _year_shift(reads: Floats, sample: Integers, cluster: Integers, family_year: Integers) -> Floats:
    """How a family's log reads in one year differ from the same clusters' in all years.

    One sample's reads are noisy, so its estimates lean towards the usual. Without this, which rests on
    all of a year's samples, they would lean alike and a real decline would look smaller than it is.
    """
    residual = np.log(reads)
    for _ in range(4):
        residual = centred(centred(residual, sample), cluster)
    return (np.bincount(family_year, residual) / (np.bincount(family_year) + _YEAR_PRIOR))[family_year]


def _with_sites(samples: pl.DataFrame) -> pl.DataFrame:
    """Without a site, a sample belongs with those of its trap, or those within about a kilometre."""
    position = pl.format("{} {}", pl.col("latitude").round(2), pl.col("longitude").round(2))
    site = pl.coalesce("site", "trap " + pl.col("trap_id"), position, pl.lit(""))
    columns = ("sample_code", site.alias("site"), "latitude", "longitude", "collected_on")
    return samples.select(columns).sort("sample_code")


def _with_middle_ranks(clusters: pl.DataFrame, taxa: pl.DataFrame) -> pl.DataFrame:
    ranks = taxa.columns
    for upper, lower in (("order", "family"), ("family", "genus")):
        between = ranks[ranks.index(upper) + 1 : ranks.index(lower)]
        known = taxa.select(lower, *between).unique(lower, keep="first", maintain_order=True)
        clusters = clusters.join(known, on=lower, how="left", maintain_order="left")
    return clusters
