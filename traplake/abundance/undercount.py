"""Photos miss animals, most of all in crowded trays and among springtails. Better counts say by how much."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from traplake.abundance.evidence import Scan
from traplake.abundance.lineages import Flags, Floats
from traplake.lake.tables.samples import GIVEN_COUNTS
from traplake.lake.tables.vision import ANNOTATIONS, IMAGE_DETECTIONS, IMAGES
from traplake.vision.counts import count_samples

# The relative error that is assumed of a count until the study has measured it.
ASSUMED_ERRORS = {"counts": 0.0, "annotations": 0.1, "detector": 0.25}
_FEWEST_PAIRS = 3
# MassID45's annotations fall behind the sorted counts from about this many animals.
_CROWDED = 250
# Ridge penalties on a constant factor, crowding and springtails: from no correction to a free one.
_CORRECTIONS = ((1e12, 1e12, 1e12), (1e-9, 1e12, 1e12), (1e-9, 0.1, 0.02), (1e-9, 0.02, 0.001))


@dataclass(frozen=True)
class Totals:
    total: Floats
    """Individuals in each sample; NaN without an image count."""
    error: Floats
    """The relative error of that total."""
    measured: Flags
    springtail_factor: Floats
    """How much more springtails are undercounted than other animals."""


def detector_counts(scan: Scan, codes: pl.Series) -> Floats:
    """What the detector finds in each sample, also where a better count is used. NaN where it was trained."""
    images = scan(IMAGES).collect().filter(~(pl.col("split") == "train").any().over("sample_code"))
    counts, *_ = count_samples(
        images, ANNOTATIONS.empty().lazy(), scan(IMAGE_DETECTIONS).collect(), GIVEN_COUNTS.empty()
    )
    return (
        codes.to_frame().join(counts, on="sample_code", how="left", maintain_order="left")["count"].to_numpy()
    )


def correct_totals(
    counts: pl.DataFrame,
    detected: Floats,
    sorted_totals: Floats,
    springtails: Floats,
    *,
    correct: bool = True,
) -> Totals:
    """Each source of counts is compared with the sorted totals; the detector else with people's counts.

    `springtails` is their estimated share of each sample. No sample is corrected by its own true count.
    """
    count, source = counts["count"].to_numpy(), counts["source"].replace("mixed", "detector").to_numpy()
    totals = Totals(count.copy(), np.zeros(len(count)), np.zeros(len(count), bool), np.ones(len(count)))
    for kind, assumed in ASSUMED_ERRORS.items():
        uses = source == kind
        seen, truth = np.where(uses, count, detected if kind == "detector" else np.nan), sorted_totals
        if kind == "detector" and np.isfinite(seen + truth).sum() < _FEWEST_PAIRS:
            truth = np.where(np.isnan(truth) & ~uses, count, truth)
        paired = np.isfinite(seen + truth)
        totals.error[uses] = assumed
        if paired.sum() < _FEWEST_PAIRS:
            continue
        gaps = np.log((truth + 1) / (seen + 1))
        terms = _terms(seen, springtails, paired)
        fits = [
            _ridge(terms, gaps, paired, penalties) for penalties in _CORRECTIONS[: None if correct else 1]
        ]
        if kind != "detector":
            # People count no animals that are not there, so a lower sorted total has lost some.
            fits = [(np.maximum(fit, 0), coefficients) for fit, coefficients in fits]
        errors = [np.sum((gaps - fit)[paired] ** 2) for fit, _ in fits]
        fit, coefficients = fits[int(np.argmin(np.round(errors, 9)))]
        totals.total[uses] *= np.exp(fit[uses].round(9))
        totals.error[uses] = np.sqrt((min(errors) + assumed**2 / 2) / paired.sum())
        totals.measured[uses] = True
        totals.springtail_factor[uses] = 1 + max(coefficients[2].round(9), 0)
    return totals


def _terms(seen: Floats, springtails: Floats, paired: Flags) -> Floats:
    """Centred on the paired samples, and kept within their range."""
    terms = np.column_stack([np.log1p(np.nan_to_num(seen) / _CROWDED), springtails])
    terms = terms.clip(terms[paired].min(0), terms[paired].max(0)) - terms[paired].mean(0)
    return np.column_stack([np.ones(len(seen)), terms])


def _ridge(terms: Floats, gaps: Floats, paired: Flags, penalties: tuple[float, ...]) -> tuple[Floats, Floats]:
    """The fit for each sample, which for a paired one is from the others alone, and the coefficients."""
    known = terms[paired]
    inverse = np.linalg.inv(np.einsum("ni,nj->ij", known, known) + np.diag(penalties))
    coefficients = np.einsum("ij,nj,n->i", inverse, known, gaps[paired])
    fit = np.einsum("ni,i->n", terms, coefficients)
    leverage = np.einsum("ni,ij,nj->n", known, inverse, known)
    fit[paired] = (fit[paired] - leverage * gaps[paired]) / (1 - leverage)
    return fit, coefficients
