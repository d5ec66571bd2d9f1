"""All that the estimator knows of a study, gathered from the lake's tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from traplake.abundance.catches import Catches, gather_catches
from traplake.abundance.lineages import GROUP_RANKS, LEVELS, Floats, look_up, spelling, with_ranks
from traplake.abundance.sizes import size_counts
from traplake.abundance.tallies import Tallies, tie
from traplake.errors import Problem
from traplake.lake.schema import Table
from traplake.lake.store import key_of
from traplake.lake.tables.classifier import CLASSIFIED_COUNTS
from traplake.lake.tables.dna import ADDED_TAXA, CLUSTER_READS, IMPORTED_TAXA, VARIANT_TAXA
from traplake.lake.tables.samples import SAMPLES, SORTED_COUNTS
from traplake.lake.tables.specimens import BOLD_RANKS, SPECIMENS, TAXA, TAXON_RANKS
from traplake.lake.tables.vision import ANNOTATIONS, DETECTIONS, IMAGE_COUNTS, IMAGES
from traplake.sources.codes import listed

Scan = Callable[[Table], pl.LazyFrame]

MOST_SORTED = 1000
_UNIDENTIFIED = r"^(unknown|unidentifi|unclassified|unassigned|undetermined|indet)"
_OTHERS = r"^(others?|rest|misc)\b"
# The Bray–Curtis error of the DNA by order, against which a classifier's is weighed.
_DNA_ERROR, _UNMEASURED_CLASSIFIER_ERROR = 0.12, 0.25


@dataclass(frozen=True)
class Evidence:
    catches: Catches
    counts: pl.DataFrame
    """For each sample of the catches: its image `count`, `source`, `fraction` and `wet_mass_g`."""
    counted: Tallies
    classified: Tallies
    trust: Floats
    """The weight of each sample's classified counts against its DNA."""
    masks: Floats
    truth: pl.DataFrame
    """Sorted individuals: `sample`, the lineage and `count`."""
    sorted: Tallies
    problems: list[Problem]


def in_draw_order(codes: Sequence[str]) -> list[int]:
    """Positions in an arbitrary order that new samples leave as it is."""
    return sorted(range(len(codes)), key=lambda at: key_of(codes[at]))


def gather_evidence(scan: Scan, target: Sequence[str]) -> Evidence | None:
    """None if no sample has usable reads. `target` names the taxa that are counted."""
    samples = scan(SAMPLES).select(*SAMPLES.schema).filter(pl.col("sheet_problem").is_null()).collect()
    usable = pl.col("sample_code").is_in(samples["sample_code"].implode()) & (pl.col("read_count") > 0)
    if (reads := scan(CLUSTER_READS).filter(usable).collect()).is_empty():
        return None
    taxa = scan(TAXA).select(TAXON_RANKS).collect()
    catches = gather_catches(reads, samples, taxa)
    numbers = catches.samples.select("sample_code").with_row_index("sample").cast({"sample": pl.Int64})
    names = _Names(scan, catches, taxa, target)

    def of_catches(table: Table) -> pl.DataFrame:
        return scan(table).join(numbers.lazy(), on="sample_code", maintain_order="left").collect()

    image_counts = of_catches(IMAGE_COUNTS)
    counted = names.place(_with_remainders(image_counts), pl.col("source") == "counts", "image counts")
    counted = counted.filter(pl.col("count").sum().over("sample") > 0)
    counts = numbers.join(
        image_counts.filter(pl.col("taxon").is_null()), on="sample", how="left", maintain_order="left"
    ).join(samples, on="sample_code", maintain_order="left")
    tallies = tie(counted, catches)
    counts = counts.select(
        "source", "fraction", "wet_mass_g", count=pl.col("count") * 0 + np.nan_to_num(tallies.totals)
    )

    grouped = image_counts.filter(pl.col("taxon").is_not_null())
    classified = of_catches(CLASSIFIED_COUNTS).filter("trusted").join(grouped, on="sample", how="anti")
    trust = np.zeros(len(numbers))
    errors = classified["count_error"].fill_null(_UNMEASURED_CLASSIFIER_ERROR).to_numpy()
    trust[classified["sample"]] = _DNA_ERROR**2 / (_DNA_ERROR**2 + errors**2)
    classified = names.place(classified.with_columns(count="share"), pl.lit(True), None)

    declared = numbers.join(
        samples.filter("fully_sorted"), on="sample_code", how="semi", maintain_order="left"
    )
    truth = _true_counts(scan, declared, names)
    return Evidence(
        catches,
        counts,
        tallies,
        tie(classified, catches),
        trust,
        _mask_sizes(scan, numbers["sample_code"]),
        truth,
        tie(truth, catches, sorted_=True),
        names.problems,
    )


def _with_remainders(counts: pl.DataFrame) -> pl.DataFrame:
    """Each total less its groups, so that a sample's rows add up."""
    is_total = pl.col("taxon").is_null()
    rest = (pl.col("count") - pl.col("count").filter(~is_total).sum().over("sample")).clip(0)
    rest = pl.when(rest > 1e-6).then(rest).otherwise(0.0)
    return counts.with_columns(count=pl.when(is_total).then(rest).otherwise("count"))


def _true_counts(scan: Scan, declared: pl.DataFrame, names: "_Names") -> pl.DataFrame:
    """Sorted counts as given, else the specimens, for the samples that are declared fully sorted."""
    given, specimens = scan(SORTED_COUNTS), scan(SPECIMENS)
    present = pl.concat(frame.select("sample_code").unique() for frame in (given, specimens)).collect()
    usable = declared.join(present, on="sample_code", how="semi", maintain_order="left")
    if lacking := sorted(set(declared["sample_code"]) - set(usable["sample_code"])):
        message = f"{listed(lacking)}: declared fully sorted, but without sorted counts or specimens."
        names.problems.append(Problem("warning", message))
    if len(usable) > MOST_SORTED:
        message = f"The calibration uses {MOST_SORTED:,} of the {len(usable):,} sorted samples."
        names.problems.append(Problem("note", message))
        usable = usable[sorted(in_draw_order(usable["sample_code"].to_list())[:MOST_SORTED])]
    listed_counts = given.join(usable.lazy(), on="sample_code", maintain_order="left").collect()
    key = ["sample", *BOLD_RANKS, "bin_uri"]
    barcoded = (
        specimens.join(usable.join(listed_counts, on="sample", how="anti").lazy(), on="sample_code")
        .group_by(key)
        .agg(count=pl.len().cast(pl.Float64), exclusive=False)
        .sort(key)
        .collect()
    )
    parts = [
        names.place(listed_counts, pl.col("known").is_not_null(), "sorted counts"),
        names.targets(with_ranks(barcoded)),
    ]
    return pl.concat(parts).filter(pl.col("count").sum().over("sample") > 0)


def _mask_sizes(scan: Scan, codes: pl.Series) -> Floats:
    """From the detector, which sees all samples alike, or else from annotations."""
    trays = scan(IMAGES).filter(role="tray").select("image_id")
    drawn = scan(ANNOTATIONS).filter(~pl.col("crowd"), coarse_class="arthropod")
    found, marked = (
        size_counts(masks.join(trays, on="image_id", how="semi"), codes)
        for masks in (scan(DETECTIONS), drawn)
    )
    return np.where(found.any(1, keepdims=True), found, marked)


class _Names:
    """Gives counted taxa their lineages, and sets aside those that the DNA's shares leave out too."""

    def __init__(self, scan: Scan, catches: Catches, taxa: pl.DataFrame, target: Sequence[str]) -> None:
        variants = scan(VARIANT_TAXA).rename({"cluster_id": "cluster"}).collect()
        imported = scan(IMPORTED_TAXA).select(*LEVELS[:-1], cluster="variant_id").collect()
        self._sources = [catches.clusters, variants, imported, taxa]
        self._target = list(target)
        self._spike_ins = (
            scan(ADDED_TAXA).filter(role="spike_in").select(spelling(pl.col("name"))).collect()["name"]
        )
        self._set_aside = variants.join(catches.clusters, on="cluster", how="anti").filter(
            pl.col("role") != "target"
        )
        self.problems: list[Problem] = []

    def place(self, counts: pl.DataFrame, exclusive: pl.Expr, kind: str | None) -> pl.DataFrame:
        """Counts by `taxon`, as `tie` takes them. With a `kind`, unknown names are reported.

        `exclusive` may refer to `known`, which is null unless the name was found.
        """
        lineages = look_up(set(counts["taxon"].drop_nulls()), self._sources).with_columns(known=True)
        placed = counts.join(lineages, on="taxon", how="left", maintain_order="left")
        name = spelling(pl.col("taxon"))
        unknown = (pl.col("known").is_null() & ~name.str.contains(_UNIDENTIFIED)).fill_null(False)
        placed = placed.remove(name.is_in(self._spike_ins.implode()))
        strange = set(placed.filter(unknown, pl.col("count") > 0, ~name.str.contains(_OTHERS))["taxon"])
        if kind and strange:
            message = (
                f"In the {kind}, no taxon or OTU of the study is called {listed(sorted(strange))}. "
                "These animals count toward the totals only. Check the spelling, or use a higher rank."
            )
            self.problems.append(Problem("warning", message))
        return self.targets(placed.with_columns(exclusive=exclusive | unknown))

    def targets(self, counts: pl.DataFrame) -> pl.DataFrame:
        """The counts without spike-ins, and without animals that are known to lie outside the target."""
        counts = counts.select("sample", *GROUP_RANKS, "count", "exclusive")
        if counts.select(pl.all_horizontal(pl.col(GROUP_RANKS).is_null()).all()).item():
            return counts
        lineages = counts.select(GROUP_RANKS).unique()
        added = pl.any_horizontal(spelling(pl.col(GROUP_RANKS)).is_in(self._spike_ins.implode()))
        aside = added | pl.col("cluster").is_in(self._set_aside["cluster"].implode())
        targets = look_up(self._target, self._sources)
        if len(targets) == len(self._target) > 0:
            aside |= pl.all_horizontal(
                pl.any_horizontal(pl.col(rank) != pl.lit(target[rank], pl.String) for rank in LEVELS)
                for target in targets.iter_rows(named=True)
            )
        return counts.join(
            lineages.filter(aside), on=GROUP_RANKS, how="anti", nulls_equal=True, maintain_order="left"
        )
