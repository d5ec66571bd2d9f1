"""What the sizes of a sample's masks say of its taxa: how many they are, and what they weigh.

Masks have no names. Each is shared among the taxa by their numbers and by how well their usual lengths
fit it. Only ratios of sizes are used, so the photos need no scale.
"""

import numpy as np
import polars as pl

from traplake.abundance.catches import centred
from traplake.abundance.lineages import Floats, Integers

_STEP = 0.15
# Logarithms of the square root of a mask's area in pixels, and of a taxon's relative length.
_MASK_SIZES = np.arange(52) * _STEP
_TAXON_SIZES = np.arange(-15, 22) * _STEP
_SPREAD = 0.35
_MASS_EXPONENT = 2.6


def size_counts(masks: pl.LazyFrame, codes: pl.Series) -> Floats:
    """For each sample, its masks by size. `masks` has `sample_code` and `area_px`."""
    size = (pl.col("area_px").log() / 2 / _STEP).round().clip(0, len(_MASK_SIZES) - 1).cast(pl.Int64)
    counts = (
        masks.filter(pl.col("area_px") > 0)
        .group_by("sample_code", size=size)
        .len()
        .collect()
        .join(codes.to_frame().with_row_index("sample"), on="sample_code")
    )
    table = np.zeros((len(codes), len(_MASK_SIZES)))
    table[counts["sample"], counts["size"]] = counts["len"]
    return table


def offsets(masks: Floats, sample: Integers, size: Floats, numbers: Floats) -> Floats:
    """How much larger each sample's masks are than its taxa, on the log scale; NaN without either."""
    with np.errstate(invalid="ignore"):
        taxa = np.bincount(sample, size * numbers, len(masks)) / np.bincount(sample, numbers, len(masks))
        return (masks * _MASK_SIZES).sum(1) / masks.sum(1) - taxa


def reweigh(masks: Floats, sample: Integers, size: Floats, numbers: Floats, offset: float) -> Floats:
    """The numbers, moved towards what the masks show. `offset` is the study's usual one."""
    claimed = _claim(masks, sample, size, numbers, np.full(len(masks), offset))
    return np.where(masks.sum(1)[sample] > 0, claimed, numbers)


def mass_shares(masks: Floats, sample: Integers, size: Floats, numbers: Floats) -> Floats:
    """Each entry's share of its sample's mass; NaN in a sample without masks."""
    offset = np.nan_to_num(offsets(masks, sample, size, numbers))
    mass = _claim(masks * np.exp(_MASS_EXPONENT * _MASK_SIZES), sample, size, numbers, offset)
    with np.errstate(invalid="ignore"):
        return mass / np.bincount(sample, mass)[sample]


def _claim(amounts: Floats, sample: Integers, size: Floats, numbers: Floats, offset: Floats) -> Floats:
    """Each entry's part of the amounts that its sample has at each mask size."""
    present, sample = np.unique(sample, return_inverse=True)
    step = np.clip(np.rint((size - _TAXON_SIZES[0]) / _STEP), 0, len(_TAXON_SIZES) - 1).astype(np.int64)
    cell = sample * len(_TAXON_SIZES) + step
    by_size = np.bincount(cell, numbers, len(present) * len(_TAXON_SIZES)).reshape(len(present), -1)
    distance = (_MASK_SIZES - _TAXON_SIZES[:, None] - offset[present, None, None]) / _SPREAD
    # Heavy tails, for nymphs, clumps and debris.
    fit = (1 + distance**2 / 7) ** -4
    per_fit = amounts[present] / np.maximum(np.einsum("st,stm->sm", by_size, fit), 1e-300)
    return numbers * np.einsum("sm,stm->st", per_fit, fit).ravel()[cell]


def likely_sizes(length: Floats, sample: Integers, reads: Floats, numbers: Floats) -> Floats:
    """The usual length of each entry's taxon, nudged by its reads per individual."""
    return 0.9 * length + 0.1 * centred(np.log(reads / (numbers + 1)), sample)
