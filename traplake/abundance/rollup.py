"""From clusters to taxa at every rank, with 90% intervals."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from traplake.abundance.lineages import LEVELS, Floats, Integers, label, numbered

_Z = 1.645
# Errors of the clusters within a taxon share its effects.
_CORRELATION = 0.2
# Past this, a larger variance would move the whole interval towards zero.
_MOST_SKEW = 0.1


@dataclass(frozen=True)
class Parts:
    """What samples' totals are divided into: clusters, and animals without reads. Errors are of shares."""

    sample: Integers
    lineage: Integers
    share: Floats
    error: Floats
    group: Integers
    """Parts whose sum was counted together."""
    looseness: Floats


class Taxa:
    """The taxa of some lineages at every rank, numbered in the order of rank and name."""

    def __init__(self, lineages: pl.DataFrame) -> None:
        self.of: dict[str, Integers] = {}
        """For each rank, the taxon of each lineage."""
        frames: list[pl.DataFrame] = []
        for level in sorted(LEVELS):
            named = lineages.select(
                *LEVELS[: LEVELS.index(level) + 1], rank=pl.lit(level), taxon=label(level)
            )
            taxon = numbered(named["taxon"])
            self.of[level] = taxon + sum(map(len, frames))
            frames.append(named[np.unique(taxon, return_index=True)[1]])
        self.frame = pl.concat(frames, how="diagonal", rechunk=True)
        """`rank`, `taxon` and the lineage."""


def roll_up(parts: Parts, taxa: Taxa, level: str, **summed: Floats) -> pl.DataFrame:
    """`sample`, `taxon` (a number), `share`, its `variance`, and the sums of further values."""
    size, in_sample = len(taxa.frame), parts.sample * len(taxa.frame) + taxa.of[level][parts.lineage]
    keys, row = np.unique(in_sample, return_inverse=True)
    share = np.bincount(row, parts.share)

    # A cell is a taxon's part of one counted group.
    cell = numbered(row * (parts.group.max() + 1) + parts.group)
    member = np.zeros(cell.max() + 1, np.int64)
    member[cell] = np.arange(len(cell))
    apart, together = np.bincount(cell, parts.error**2), np.bincount(cell, parts.error) ** 2
    variance = apart + _CORRELATION * (together - apart)
    # What fills its group, or the whole sample, has nowhere to err.
    filled = np.bincount(cell, parts.share) / (
        np.bincount(parts.group, parts.share)[parts.group[member]] + 1e-300
    )
    loose = parts.looseness[member]
    free = (1 - loose) * (1 - filled) + loose * (1 - share[row[member]])
    return pl.DataFrame(
        {
            "sample": keys // size,
            "taxon": keys % size,
            "share": share.clip(0, 1),
            "variance": np.bincount(row[member], variance * free.clip(0)),
            **{name: np.bincount(row, values) for name, values in summed.items()},
        }
    )


def interval(estimate: pl.Expr, variance: pl.Expr, most: pl.Expr) -> dict[str, pl.Expr]:
    """`lower` and `upper`: whole numbers, except where the estimate itself lies beyond one."""
    # Quantiles of a gamma distribution of the count plus one, by the cube roots of Wilson and Hilferty.
    spread = variance.sqrt() / (3 * (estimate + 1))
    centre = 1 - (spread**2).clip(0, _MOST_SKEW)
    lower, upper = (((estimate + 1) * (centre + z * spread) ** 3 - 1).clip(0).round() for z in (-_Z, _Z))
    upper = upper.clip(1).clip(upper_bound=most)
    return {"lower": lower.clip(upper_bound=estimate), "upper": upper.clip(estimate)}
