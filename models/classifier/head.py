"""Kernel ridge regression from features to groups, on a fixed number of landmark crops.

It is solved in closed form from sums over crops, so leaving samples out costs one subtraction.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import linalg

from traplake.models.classifier.features import block_weights

_LANDMARKS = 1000
_RIDGE = 0.1
_BATCH = 2000


@dataclass(frozen=True)
class Space:
    """Features scaled so that two crops picked at random are a squared distance of 1 apart."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray) -> "Space":
        spread = features.std(axis=0, dtype=np.float64)
        weights = block_weights(features.shape[1]) * (spread > 0)
        scale = np.sqrt(weights / (2 * weights.sum() or 1)) / (spread + 1e-3)
        return cls(features.mean(axis=0, dtype=np.float64), scale)

    def place(self, features: np.ndarray) -> np.ndarray:
        return (features - self.centre) * self.scale


def likeness(points: np.ndarray, others: np.ndarray, sharpness: float = 1) -> np.ndarray:
    """The Gaussian kernel, from 0 to 1."""
    exponent = points @ (2 * sharpness * others.T)
    exponent -= sharpness * (points**2).sum(axis=1, keepdims=True)
    exponent -= sharpness * (others**2).sum(axis=1)
    return np.exp(exponent, out=exponent)


def batches(count: int) -> Iterator[slice]:
    return (slice(start, start + _BATCH) for start in range(0, max(count, 1), _BATCH))


@dataclass(frozen=True)
class Head:
    landmarks: np.ndarray
    coefficients: np.ndarray

    def scores(self, points: np.ndarray) -> np.ndarray:
        """Crops × groups: near 1 for the crop's group and near 0 for the others."""
        parts = (likeness(points[batch], self.landmarks) for batch in batches(len(points)))
        return np.concatenate([part @ self.coefficients for part in parts])


def fit_heads(
    points: np.ndarray, targets: np.ndarray, weights: np.ndarray, folds: Sequence[np.ndarray]
) -> tuple[Head, list[Head]]:
    """The head that all crops give, and the one without each fold. `folds` share out the crops' positions."""
    chosen = np.random.default_rng(0).choice(
        len(points), min(_LANDMARKS, len(points)), replace=False, p=weights / weights.sum()
    )
    landmarks, root = points[chosen], np.sqrt(weights)[:, None]
    sums = []
    for fold in folds:
        rows = likeness(points[fold], landmarks) * root[fold]
        sums.append((rows.T @ rows, rows.T @ (targets[fold] * root[fold])))
    gram, moments = (reduce(np.add, parts) for parts in zip(*sums, strict=True))
    gram += _RIDGE * likeness(landmarks, landmarks) + 1e-5 * np.eye(len(landmarks))

    def solve(gram: np.ndarray, moments: np.ndarray) -> Head:
        return Head(landmarks, linalg.cho_solve(linalg.cho_factor(gram), moments))

    return solve(gram, moments), [solve(gram - part, moments - other) for part, other in sums]
