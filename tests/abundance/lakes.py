"""A simulated community as the tables that the estimator reads, with no files in between."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from traplake.abundance.scores import sample_scores
from traplake.abundance.tables import abundance_tables
from traplake.lake.tables.dna import CLUSTER_READS, DNA_STATUS, IMPORTED_TAXA
from traplake.lake.tables.samples import SAMPLES, SORTED_COUNTS
from traplake.lake.tables.vision import COUNT_STATUS, DETECTIONS, IMAGE_COUNTS, IMAGES
from traplake.settings.abundance import AbundanceSettings


def animals_and_reads(community, depth=30_000):
    """One row per sample and species caught, with its `count` and `read_count`."""
    rng = np.random.default_rng(0)
    taxa = pl.DataFrame([taxon.lineage for taxon in community.taxa])
    taxa = taxa.with_columns(cluster_id=pl.format("OTU{}", pl.int_range(pl.len())))
    caught = [np.flatnonzero(catch.counts) for catch in community.catches]
    pairs = list(zip(community.catches, caught, strict=True))
    return taxa[np.concatenate(caught)].with_columns(
        sample_code=pl.Series(np.repeat([c.sample_code for c in community.catches], list(map(len, caught)))),
        count=np.concatenate([catch.counts[at] for catch, at in pairs]),
        read_count=np.concatenate([rng.multinomial(depth, catch.read_shares[at]) for catch, at in pairs]),
    )


def lake_of(community, sorted_samples=0, masks=False):
    """Reads, true totals as given counts, and the first samples sorted to OTU."""
    caught = animals_and_reads(community)
    columns = ("sample_code", "site", "latitude", "longitude", "collected_on", "wet_mass_g")
    samples = pl.DataFrame({name: [getattr(c, name) for c in community.catches] for name in columns})
    samples = samples.with_columns(fully_sorted=pl.int_range(pl.len()) < sorted_samples)
    fine = samples.select("sample_code", status=pl.lit("ok"), detail=pl.lit("Fine."))
    totals = caught.group_by("sample_code", maintain_order=True).agg(pl.col("count").sum())
    lake = {
        SAMPLES: samples,
        CLUSTER_READS: caught.filter(pl.col("read_count") > 1).with_columns(variant_count=1),
        IMPORTED_TAXA: caught.unique("cluster_id", maintain_order=True).rename({"cluster_id": "variant_id"}),
        DNA_STATUS: fine,
        COUNT_STATUS: fine,
        IMAGE_COUNTS: totals.with_columns(source=pl.lit("counts"), fraction=1.0),
        SORTED_COUNTS: caught.join(samples.filter("fully_sorted"), on="sample_code", how="semi").rename(
            {"cluster_id": "taxon"}
        ),
    }
    if masks:
        lake[IMAGES] = samples.select("sample_code", image_id="sample_code", role=pl.lit("tray"))
        lake[DETECTIONS] = pl.concat(
            pl.DataFrame({"area_px": 30 * c.animal_lengths_mm**2, "sample_code": c.sample_code})
            for c in community.catches
        ).with_columns(image_id="sample_code")
    return {table: table.conform(frame) for table, frame in lake.items()}


@dataclass
class Result:
    abundance: pl.DataFrame
    sample_status: pl.DataFrame
    calibration: pl.DataFrame
    held_out_estimates: pl.DataFrame
    method_scores: pl.DataFrame
    messages: str

    def of(self, sample_code, rank, column="estimate"):
        rows = self.abundance.filter(sample_code=sample_code, rank=rank)
        return dict(rows.select("taxon", column).rows())

    def beside_truth(self, community, rank="family", first=0):
        """Estimates and true counts of the samples from the `first` on."""
        truth = (
            animals_and_reads(community).group_by("sample_code", taxon=rank).agg(true_count=pl.sum("count"))
        )
        rows = self.abundance.filter(rank=rank).join(truth, ["sample_code", "taxon"], "full", coalesce=True)
        codes = [catch.sample_code for catch in community.catches[first:]]
        return rows.filter(pl.col("sample_code").is_in(codes)).fill_null(0)

    def error(self, community, rank="family", first=0):
        return sample_scores(self.beside_truth(community, rank, first), [])["error"].mean()

    def changes(self, community):
        """Each family's second year as a multiple of its first: estimated, and true."""
        later = [
            c.sample_code for c in community.catches if c.placed_on.year > community.catches[0].placed_on.year
        ]
        second, counts = pl.col("sample_code").is_in(later), pl.col("estimate", "true_count")
        ratios = counts.filter(second).sum() / counts.filter(~second).sum()
        return self.beside_truth(community).group_by("taxon").agg(ratios, animals=pl.sum("true_count"))


def estimate(lake, target=("Arthropoda",), **settings):
    def scan(table):
        return table.conform(lake.get(table, table.empty())).lazy()

    tables, problems = abundance_tables(scan, AbundanceSettings(**settings), target)
    frames = {table.name: table.conform(frame.lazy().collect()) for table, frame in tables.items()}
    return Result(**frames, messages="\n".join(problem.message for problem in problems))
