"""How far estimates are from true counts."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

_TRUTH, _ESTIMATE = pl.col("true_count"), pl.col("estimate")

NAMED = ~pl.col("taxon").str.contains(r"^unclassified( |$)")
COVERED = _TRUTH.is_between("lower", "upper")
INTERVAL_SCORE = (
    pl.col("upper")
    - pl.col("lower")
    + 20 * ((pl.col("lower") - _TRUTH).clip(0) + (_TRUTH - pl.col("upper")).clip(0))
)


def bray_curtis(estimates: ArrayLike, true_counts: ArrayLike) -> float:
    """The dissimilarity of one sample's counts by taxon: 0 if they are equal, 1 if they share nothing."""
    found, truth = np.asarray(estimates, float), np.asarray(true_counts, float)
    return float(np.abs(found - truth).sum() / ((found + truth).sum() or 1))


def sample_scores(held_out: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """For each sample: its Bray–Curtis `error`, and the sums behind its interval score and coverage.

    Unnamed animals count as errors, on both sides, and their intervals are not scored.
    """
    wrong = pl.when(NAMED).then((_ESTIMATE - _TRUTH).abs()).otherwise(_ESTIMATE + _TRUTH)
    return held_out.group_by(*by, "sample_code", maintain_order=True).agg(
        error=wrong.sum() / (_ESTIMATE + _TRUTH).sum(),
        taxa=NAMED.sum(),
        interval_scores=INTERVAL_SCORE.filter(NAMED).sum(),
        covered=COVERED.filter(NAMED).sum(),
    )


def summarise(samples: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """Errors are averaged over samples, intervals over the samples' taxa."""
    taxa = pl.when(pl.col("taxa").sum() > 0).then(pl.col("taxa").sum())
    return samples.group_by(by, maintain_order=True).agg(
        sample_count=pl.len(),
        error=pl.col("error").mean().round(9),
        interval_score=(pl.col("interval_scores").sum() / taxa).round(9),
        coverage=pl.col("covered").sum() / taxa,
    )


def count_effect(true_counts: ArrayLike, counts: ArrayLike) -> float:
    """The Bray–Curtis error that these image counts cause at every rank, even with exact shares.

    No estimate that adds up to the counts has a smaller one. It is averaged over samples.
    """
    pairs = zip(np.asarray(counts), np.asarray(true_counts), strict=True)
    return float(np.mean([bray_curtis(*pair) for pair in pairs]))
