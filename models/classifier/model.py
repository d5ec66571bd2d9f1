"""The classifier: a crop's own looks, weighed with its look-alikes in the sample and the sample's DNA."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from traplake.models.classifier.head import Head, Space, batches, fit_heads, likeness

UNLABELLED = -1
FOLDS = 5

_CROP, _SAMPLE, _DNA = [0, 1], [2, 3], [4, 5, 6]
EVIDENCE = {
    "crop": _CROP,
    "crop and DNA": _CROP + _DNA,
    "crop and sample": _CROP + _SAMPLE,
    "crop, sample and DNA": _CROP + _SAMPLE + _DNA,
}
ALL_EVIDENCE = "crop, sample and DNA"
_USUAL_WEIGHTS = np.array([8.0, 0, 0, 0, 0, 0, 0])
"""With few labels the weights stay near these, which heed the crop alone."""
_LOOK_ALIKE_SHARPNESS = 8
_MOST_LOOK_ALIKES = 4000


@dataclass(frozen=True)
class Sample:
    """The crops of one sample."""

    code: str
    features: np.ndarray
    labels: np.ndarray
    """Each crop's group as a position, or UNLABELLED."""
    dna: np.ndarray | None
    """Groups × (reads, clusters); None where the sample has no usable DNA."""

    @property
    def labelled(self) -> np.ndarray:
        return self.labels != UNLABELLED


@dataclass(frozen=True)
class Classifier:
    space: Space
    head: Head
    usual_dna: np.ndarray
    weights: dict[str, np.ndarray]

    def probabilities(self, sample: Sample, evidence: Sequence[str] = (ALL_EVIDENCE,)) -> list[np.ndarray]:
        """Crops × groups, for each kind of evidence. The sample's labels play no part."""
        terms = _terms(self.space.place(sample.features), self.head, sample.dna, self.usual_dna)
        return [special.softmax(terms[..., EVIDENCE[name]] @ self.weights[name], axis=1) for name in evidence]


def deal(codes: Sequence[str]) -> dict[str, int]:
    """Each sample's fold."""
    return {code: position % FOLDS for position, code in enumerate(sorted(codes))}


def fit(samples: Sequence[Sample], group_count: int, evidence: Sequence[str] = (ALL_EVIDENCE,)) -> Classifier:
    """Learn the looks of the groups, then how far to trust each kind of evidence in a sample not seen."""
    features = np.concatenate([sample.features[sample.labelled] for sample in samples])
    labels = np.concatenate([sample.labels[sample.labelled] for sample in samples])
    fold_of = deal([sample.code for sample in samples])
    folds = np.repeat([fold_of[sample.code] for sample in samples], [s.labelled.sum() for s in samples])
    # Five hundred ants of one nest teach less than five hundred from different samples.
    copies = np.concatenate([_copies(sample.labels[sample.labelled]) for sample in samples])
    weights = copies**-0.5 / np.mean(copies**-0.5)

    space = Space.of(features)
    parts = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    head, without = fit_heads(space.place(features), np.eye(group_count)[labels], weights, parts)
    sequenced = [_dna_terms(sample.dna) for sample in samples if sample.dna is not None]
    usual_dna = np.mean(sequenced, axis=0) if sequenced else np.zeros((group_count, len(_DNA)))
    if len(samples) == 1:
        return Classifier(space, head, usual_dna, {name: _USUAL_WEIGHTS[EVIDENCE[name]] for name in evidence})
    terms = np.concatenate(
        [
            _terms(space.place(s.features), without[fold_of[s.code]], s.dna, usual_dna)[s.labelled]
            for s in samples
        ]
    )
    trust = {name: _fit_weights(terms, labels, weights, EVIDENCE[name]) for name in evidence}
    return Classifier(space, head, usual_dna, trust)


def _copies(labels: np.ndarray) -> np.ndarray:
    return np.bincount(labels)[labels]


def _terms(points: np.ndarray, head: Head, dna: np.ndarray | None, usual_dna: np.ndarray) -> np.ndarray:
    """Crops × groups × the pieces of evidence for that group."""
    scores = head.scores(points)
    votes = np.maximum(scores, 0) ** 2 + 1e-4
    votes /= votes.sum(axis=1, keepdims=True)
    share = (votes.sum(axis=0) - votes + 0.5) / (len(votes) + 0.5 * votes.shape[1])
    # A group that DNA usually misses, as it does ants, loses nothing by being absent.
    surprise = np.zeros_like(usual_dna) if dna is None else _dna_terms(dna) - usual_dna
    looks = np.stack([scores, np.maximum(scores, 0) ** 2, np.log(share), _look_alikes(points, votes)], axis=2)
    return np.concatenate([looks, np.broadcast_to(surprise, (len(scores), *surprise.shape))], axis=2)


def _look_alikes(points: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """What the sample's similar crops vote for: a species seldom comes alone, and some lie clearer."""
    step = -(-len(points) // _MOST_LOOK_ALIKES) or 1
    positions, parts = np.arange(len(points)), []
    for batch in batches(len(points)):
        alike = likeness(points[batch], points[::step], _LOOK_ALIKE_SHARPNESS)
        alike[positions[batch, None] == positions[::step]] = 0
        parts.append(
            (alike @ votes[::step] + 0.01 / votes.shape[1]) / (alike.sum(axis=1, keepdims=True) + 0.01)
        )
    return np.log(np.concatenate(parts) + 0.01)


def _dna_terms(dna: np.ndarray) -> np.ndarray:
    reads, clusters = dna.T
    return np.column_stack([reads > 0, np.log1p(clusters), np.sqrt(reads / max(reads.sum(), 1))])


def _fit_weights(terms: np.ndarray, labels: np.ndarray, weights: np.ndarray, used: list[int]) -> np.ndarray:
    """A conditional logit by Newton's method, with one weight for each piece of evidence."""
    terms, usual = np.ascontiguousarray(terms[..., used]), _USUAL_WEIGHTS[used]
    flat, observed = terms.reshape(-1, len(used)), weights @ terms[np.arange(len(labels)), labels]

    def loss(trust: np.ndarray) -> tuple[float, np.ndarray]:
        logits = (flat @ trust).reshape(len(labels), -1)
        value = weights @ special.logsumexp(logits, axis=1) - observed @ trust
        slope = (special.softmax(logits, axis=1) * weights[:, None]).ravel() @ flat - observed
        return value + 0.5 * ((trust - usual) ** 2).sum(), slope + trust - usual

    def curvature(trust: np.ndarray) -> np.ndarray:
        chances = special.softmax((flat @ trust).reshape(len(labels), -1), axis=1)
        expected = np.einsum("cg,cgt->ct", chances, terms)
        second = flat.T @ (flat * (chances * weights[:, None]).reshape(-1, 1))
        return second - expected.T @ (expected * weights[:, None]) + np.eye(len(used))

    return optimize.minimize(loss, usual, jac=True, hess=curvature, method="trust-exact").x
