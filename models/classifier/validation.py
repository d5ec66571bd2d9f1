"""The classifier on samples that it did not learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from traplake.abundance.scores import bray_curtis
from traplake.models.classifier.model import EVIDENCE, Classifier, Sample, deal, fit

_FEWEST_SCORED = 3
_LARGEST_ERROR = 0.25


@dataclass(frozen=True)
class Ensemble:
    """A classifier for every sample, none of which has seen that sample's labels."""

    whole: Classifier
    without: dict[str, Classifier]

    def for_sample(self, code: str) -> Classifier:
        return self.without.get(code, self.whole)


@dataclass(frozen=True)
class Score:
    accuracy: float
    count_error: float


def fit_ensemble(samples: Sequence[Sample], group_count: int) -> Ensemble:
    """Needs two samples or more."""
    fold_of = deal([sample.code for sample in samples])
    by_fold = {
        fold: fit([sample for sample in samples if fold_of[sample.code] != fold], group_count, list(EVIDENCE))
        for fold in set(fold_of.values())
    }
    return Ensemble(fit(samples, group_count), {code: by_fold[fold] for code, fold in fold_of.items()})


def score(ensemble: Ensemble, samples: Sequence[Sample]) -> dict[str, Score]:
    """Accuracy over the labelled crops, and the error of their counts by group, for each kind of evidence."""
    hits: dict[str, list[np.ndarray]] = {name: [] for name in EVIDENCE}
    errors: dict[str, list[float]] = {name: [] for name in EVIDENCE}
    for sample in samples:
        labels = sample.labels[sample.labelled]
        outcomes = ensemble.for_sample(sample.code).probabilities(sample, list(EVIDENCE))
        for name, probabilities in zip(EVIDENCE, outcomes, strict=True):
            chances = probabilities[sample.labelled]
            hits[name].append(chances.argmax(axis=1) == labels)
            errors[name].append(
                share_error(chances.sum(axis=0), np.bincount(labels, minlength=chances.shape[1]))
            )
    return {n: Score(float(np.concatenate(hits[n]).mean()), float(np.mean(errors[n]))) for n in EVIDENCE}


def share_error(counts: np.ndarray, true_counts: np.ndarray) -> float:
    return float(bray_curtis(counts / counts.sum(), true_counts / true_counts.sum()))


def rival_errors(truth: Mapping[str, np.ndarray], dna: Mapping[str, np.ndarray]) -> dict[str, float]:
    """The count error of guesses that look at no photo. Needs two samples or more."""
    shares = {code: counts / counts.sum() for code, counts in truth.items()}
    total = np.sum(list(shares.values()), axis=0)
    errors = {"the other samples' mean": [share_error(total - share, share) for share in shares.values()]}
    if sequenced := [code for code in shares if code in dna]:
        # The sum of the fourth roots of each cluster's reads, were the group's reads shared evenly.
        roots = {code: dna[code][:, 0] ** 0.25 * dna[code][:, 1] ** 0.75 for code in sequenced}
        errors["the DNA alone"] = [share_error(roots[code], shares[code]) for code in sequenced]
    return {name: float(np.mean(values)) for name, values in errors.items()}


def objection(
    error: float | None, truth: Mapping[str, np.ndarray], dna: Mapping[str, np.ndarray]
) -> str | None:
    """Why counts with this error should not steer the estimates; None if they may."""
    if error is None or len(truth) < _FEWEST_SCORED:
        return f"they can be checked against {len(truth)} sample(s), and {_FEWEST_SCORED} are needed"
    for name, rival in {"the limit": _LARGEST_ERROR, **rival_errors(truth, dna)}.items():
        if error >= rival:
            return f"their error of {error:.2f} is no better than {name}, {rival:.2f}"
    return None
