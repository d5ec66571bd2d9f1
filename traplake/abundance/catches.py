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

# Keeps clusters that are rare in a large study from counting as far rarer than those of a small one.
_OCCUPANCY_FLOOR = 0.05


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
        return np.bincount(self.sample, values, len(self.samples))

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


def gather_catches(cluster_reads: pl.DataFrame, samples: pl.DataFrame, taxa: pl.DataFrame) -> Catches:
    """The samples that have reads. `taxa` adds the ranks between order and genus, such as suborder."""
    reads = (
        cluster_reads.rename({"cluster_id": "cluster"})
        .filter(pl.col("read_count") > 0, pl.col("sample_code").is_in(samples["sample_code"].implode()))
        .sort("sample_code", "cluster")
    )
    sample, cluster = numbered(reads["sample_code"]), numbered(reads["cluster"])
    clusters = reads[np.unique(cluster, return_index=True)[1]].select(*LEVELS, "bin_uri")
    clusters = with_ranks(_with_middle_ranks(clusters, taxa))
    nodes = branches(clusters)
    within = [nodes[LEVELS.index(rank)][cluster] for rank in ("order", "family", "genus")]
    relatives = np.array([sample, *(numbered(sample * len(clusters) + node) for node in within)])
    counts = reads["read_count"].to_numpy().astype(float)
    samples = _with_sites(samples.join(reads.select("sample_code"), on="sample_code", how="semi"))

    def centred(values: Floats) -> Floats:
        return values - (np.bincount(sample, values) / np.bincount(sample))[sample]

    def shortfall(group: Integers) -> Floats:
        most = np.zeros(len(counts))
        np.maximum.at(most, group, counts)
        return np.log(most[group] / counts)

    _, _, family, genus = relatives
    traits = {
        "length": log_lengths(clusters)[cluster],
        "occupancy": centred(np.log(np.bincount(cluster)[cluster] / len(samples) + _OCCUPANCY_FLOOR)),
        "richness": centred(np.log(np.bincount(family)[family])),
        "variants": centred(np.log(reads["variant_count"].fill_null(1).clip(1).to_numpy())),
        "behind_genus": shortfall(genus),
        "behind_family": shortfall(family),
    }
    return Catches(samples, clusters, sample, cluster, counts, relatives, traits)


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
