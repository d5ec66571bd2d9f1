"""The `abundance` table: the chosen method's weights, held to what the photos show."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from traplake.abundance import sizes
from traplake.abundance.evidence import Evidence
from traplake.abundance.lineages import LEVELS, Floats, log_lengths
from traplake.abundance.rollup import Parts, Taxa, interval, roll_up
from traplake.abundance.undercount import Totals, correct_totals
from traplake.abundance.validation import Choice
from traplake.lake.tables.common import RANKS


@dataclass(frozen=True)
class Estimates:
    abundance: pl.LazyFrame
    samples: pl.DataFrame
    """`sample_code`, `count`, `total`, `count_measured` and `outside_scope`."""


def estimate(
    evidence: Evidence, choice: Choice, detected: Floats, *, correct_undercount: bool = True
) -> Estimates:
    """`detected` is the detector's count of each sample, which is compared with any better one."""
    catches, calibration = evidence.catches, choice.calibration
    parts, lineages = _divide(evidence, *_weigh(evidence, choice))

    is_springtail = lineages.select((pl.col("class") == "Collembola") | (pl.col("order") == "Collembola"))
    springtail = is_springtail.to_series().fill_null(False).to_numpy()[parts.lineage]
    springtails = np.bincount(parts.sample, parts.share * springtail).astype(float)
    totals = correct_totals(
        evidence.counts, detected, evidence.sorted.totals, springtails, correct=correct_undercount
    )
    parts = _restore_springtails(parts, np.where(springtail, totals.springtail_factor[parts.sample], 1))

    outside = pl.DataFrame({"outside_scope": [None], "widening": [1.0]})[np.zeros(len(totals.total), int)]
    if calibration.scope:
        outside = calibration.scope.departures(catches, totals.total)
    parts = replace(
        parts, error=parts.error * calibration.spread * outside["widening"].to_numpy()[parts.sample]
    )
    samples = pl.concat([catches.samples.select("sample_code"), evidence.counts, outside], how="horizontal")
    samples = samples.with_columns(
        total=pl.Series(totals.total).fill_nan(None), count_measured=totals.measured
    )
    return Estimates(_table(evidence, parts, lineages, totals, calibration.method), samples)


def _weigh(evidence: Evidence, choice: Choice) -> tuple[Floats, Floats]:
    """Sorted samples get fits that have not seen them, so that all samples are estimated alike."""
    catches = evidence.catches
    weights, errors = np.zeros((2, len(catches)))
    rest = ~np.any([np.zeros(len(catches.samples), bool), *(fold for fold, _ in choice.folds)], axis=0)
    for samples, calibration in [*choice.folds, (rest, choice.calibration)]:
        if (entries := samples[catches.sample]).any():
            some = catches.take(entries)
            found, errors[entries] = calibration.weigh(some, evidence.counted.take(entries))
            weights[entries] = calibration.with_sizes(some, evidence.masks, found)
    return weights, errors


def _divide(evidence: Evidence, weights: Floats, errors: Floats) -> tuple[Parts, pl.DataFrame]:
    """Shares of the catches' entries, followed by those of animals that only the photos show."""
    catches, counted, classified = evidence.catches, evidence.counted, evidence.classified
    totals, trust = counted.totals[catches.sample], evidence.trust[catches.sample]
    shares = np.where(np.isnan(totals), catches.shares(weights), counted.divide(catches, weights) / totals)
    shares = (1 - trust) * shares + trust * classified.divide(catches, weights)

    def per_missed(frame: pl.DataFrame, values: Floats) -> pl.Series:
        return pl.Series(values[frame["sample"]])

    sure = counted.missed.with_columns(
        share=pl.col("count") / per_missed(counted.missed, counted.totals), error=0.0
    )
    likely = classified.missed.with_columns(
        share=pl.col("count") * per_missed(classified.missed, evidence.trust)
    )
    # A classifier gives every group some probability. Less than one animal is no sign of a missed one.
    animals = pl.col("count") * per_missed(likely, np.nan_to_num(counted.totals))
    likely = likely.filter(animals >= 1).with_columns(error="share")
    missed = pl.concat([sure, likely])

    sums = counted.partition(catches)
    sample = np.append(catches.sample, missed["sample"])
    share = np.append(shares, missed["share"])
    parts = Parts(
        sample,
        np.append(catches.cluster, len(catches.clusters) + np.arange(len(missed))),
        share / np.bincount(sample, share)[sample],
        np.append(shares * errors, missed["error"]),
        np.append(sums.group, sums.group.max() + 1 + np.arange(len(missed))),
        np.append(sums.looseness, missed["error"] > 0),
    )
    return parts, pl.concat([catches.clusters.select(LEVELS), missed.select(LEVELS)])


def _restore_springtails(parts: Parts, factor: Floats) -> Parts:
    """Where the photos set the springtails' share, it is too low. The DNA's shares are of all animals."""
    from_photos = np.bincount(parts.group, factor != 1) == np.bincount(parts.group)
    factor = np.where(from_photos[parts.group], factor, 1)
    factor = factor / np.bincount(parts.sample, parts.share * factor)[parts.sample]
    return replace(parts, share=parts.share * factor, error=parts.error * factor)


def _table(
    evidence: Evidence, parts: Parts, lineages: pl.DataFrame, totals: Totals, method: str
) -> pl.LazyFrame:
    catches, total = evidence.catches, totals.total[parts.sample]
    fraction = evidence.counts["fraction"].to_numpy()[parts.sample]
    in_group = np.bincount(parts.group, parts.share)[parts.group] * total
    # Scaling up a photographed fraction adds the chance of which animals lay on the tray.
    count_error = np.sqrt(totals.error[parts.sample] ** 2 + (1 - fraction) / (fraction * in_group + 1))
    summed = {
        "read_count": np.pad(catches.reads, (0, len(parts.sample) - len(catches))),
        "count_error": count_error * parts.share,
        "biomass_g": _biomass(evidence, parts, lineages),
    }
    taxa = Taxa(lineages)
    rows = pl.concat(roll_up(parts, taxa, level, **summed) for level in sorted(LEVELS))
    rows = rows[np.argsort(rows["sample"].to_numpy(), kind="stable")]

    def of_sample(values: Floats | pl.Series) -> pl.Expr:
        return pl.lit(pl.Series(values)).gather(pl.col("sample"))

    in_sample = of_sample(pl.Series(totals.total).fill_nan(None))
    most = (in_sample * (1 + 2 * pl.col("count_error") / pl.col("share").clip(1e-300))).ceil()
    ends = interval(
        pl.col("estimate"), (pl.col("variance") + pl.col("count_error") ** 2) * in_sample**2, most
    )
    rows = rows.with_columns(estimate=pl.col("share") * in_sample).select(
        "sample",
        "share",
        "estimate",
        "read_count",
        pl.col("biomass_g").fill_nan(None),
        number="taxon",
        **{name: pl.when(in_sample.is_not_null()).then(end) for name, end in ends.items()},
    )
    names = taxa.frame.select("rank", "taxon", *RANKS).with_row_index("number").cast({"number": pl.Int64})
    codes = catches.samples.select("sample_code").with_row_index("sample").cast({"sample": pl.Int64})
    # Names are joined while the table is written: in a large study they would take gigabytes.
    return (
        rows.lazy()
        .join(names.lazy(), on="number", how="left", maintain_order="left")
        .join(codes.lazy(), on="sample", how="left", maintain_order="left")
        .with_columns(method=pl.lit(method))
    )


def _biomass(evidence: Evidence, parts: Parts, lineages: pl.DataFrame) -> Floats:
    catches, wet_mass = evidence.catches, evidence.counts["wet_mass_g"].to_numpy()
    if not evidence.masks[~np.isnan(wet_mass)].any():
        return np.full(len(parts.sample), np.nan)
    numbers = (parts.share * evidence.masks.sum(1)[parts.sample])[: len(catches)]
    size = log_lengths(lineages)[parts.lineage]
    size[: len(catches)] = sizes.likely_sizes(
        catches.traits["length"], catches.sample, catches.reads, numbers
    )
    return wet_mass[parts.sample] * sizes.mass_shares(evidence.masks, parts.sample, size, parts.share)
