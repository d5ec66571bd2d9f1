"""What describes a crop: its size, colour and outline, and optionally a pretrained network's view of it."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np

from traplake.models.classifier.backbone import SIDE, embed

PLAIN = "plain"
SIZE_COLUMNS = 4
"""The first features are sizes in pixels, which mean nothing across cameras."""

_PLAIN_COLUMNS = 99
_GRID = 32
_BATCH = 32
_MARGIN = 1.1
_LEVELS = (0.15, 0.4, 0.7)


def describe(crops: Sequence[np.ndarray], backbone: str = PLAIN) -> np.ndarray:
    """One row for each RGB crop of an animal's box. There must be at least one."""
    parts = []
    for batch in itertools.batched(crops, _BATCH, strict=False):
        squares = [_square(crop) for crop in batch]
        learnt = [] if backbone == PLAIN else [embed(backbone, [_resized(one, SIDE) for one in squares])]
        parts.append(np.hstack([_plain_features(squares), *learnt]))
    return np.concatenate(parts)


def rescaled(features: np.ndarray, scale: float | np.ndarray) -> np.ndarray:
    """The features of the same crops at `scale` times the size, such as in millimetres."""
    sizes = features[:, :SIZE_COLUMNS] + np.log(np.reshape(scale, (-1, 1)), dtype=np.float32)
    return np.hstack([sizes, features[:, SIZE_COLUMNS:]])


def block_weights(columns: int) -> np.ndarray:
    """Each feature's part in the distance between crops, so that a long block does not drown a short one."""
    blocks = ((SIZE_COLUMNS, 0.15), (_PLAIN_COLUMNS - SIZE_COLUMNS, 1), (columns - _PLAIN_COLUMNS, 3))
    return np.concatenate([np.full(length, weight / max(length, 1)) for length, weight in blocks])


def _square(crop: np.ndarray) -> np.ndarray:
    """The crop in the middle of a square of its background's colour."""
    height, width = crop.shape[:2]
    step = max(1, max(height, width) // 24)
    pixels = crop[::step, ::step].reshape(-1, 3)
    palest = np.argsort(pixels.sum(axis=1, dtype=np.int32), kind="stable")[-max(1, len(pixels) // 7) :]
    side = max(height, width, round(max(height, width) * _MARGIN)) + 2
    top, left = (side - height) // 2, (side - width) // 2
    colour = pixels[palest].mean(axis=0).tolist()
    return cv2.copyMakeBorder(
        crop, top, side - height - top, left, side - width - left, cv2.BORDER_CONSTANT, value=colour
    )


def _resized(square: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(
        square, (side, side), interpolation=cv2.INTER_AREA if len(square) > side else cv2.INTER_CUBIC
    )


def _laid_flat(square: np.ndarray) -> np.ndarray:
    """How much darker than the background each pixel is, with the body horizontal and its heavy end left."""
    picture = _resized(square, _GRID).astype(np.float32)
    dark = np.clip(1 - (picture + 1) / (square[0, 0] + np.float32(1)), 0, 1)
    moments = cv2.moments(dark.mean(axis=2) ** 2)
    mass = moments["m00"] or 1
    angle = 0.5 * np.arctan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"])
    cos, sin = np.cos(angle), np.sin(angle)
    skew = sum(
        weight * moments[name] * cos ** (3 - power) * sin**power
        for power, (weight, name) in enumerate(((1, "mu30"), (3, "mu21"), (3, "mu12"), (1, "mu03")))
    )
    turn = np.array([[cos, sin], [-sin, cos]]) * (1 if skew >= 0 else -1) * 0.85
    shift = (_GRID - 1) / 2 - turn @ (moments["m10"] / mass, moments["m01"] / mass)
    return cv2.warpAffine(dark, np.column_stack([turn, shift]), (_GRID, _GRID))


def _plain_features(squares: Sequence[np.ndarray]) -> np.ndarray:
    sides_px = np.array([len(square) for square in squares])
    dark = np.array([_laid_flat(square) for square in squares])
    grey = dark.mean(axis=3)
    peak = np.quantile(grey, 0.98, axis=(1, 2), keepdims=True).astype(np.float32) + 0.02
    shape = np.minimum(grey / peak, 1)
    bodies = [(shape > level).astype(np.float32) for level in _LEVELS]
    axis = np.linspace(-1, 1, _GRID, dtype=np.float32)

    def mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (values * weights).sum(axis=(1, 2)) / (weights.sum(axis=(1, 2)) + 1e-3)

    length, width = (np.sqrt(mean(offset**2, bodies[1])) + 0.02 for offset in (axis, axis[:, None]))
    area = np.sqrt(bodies[1].mean(axis=(1, 2))) + 0.02
    columns = [np.log(sides_px * extent) for extent in (1, length, width, area)]
    columns += [np.log(length / width), peak[:, 0, 0]]

    red, green, blue = np.moveaxis(dark, 3, 0)
    across, along = np.gradient(shape, axis=(1, 2))
    edges = np.hypot(across, along)
    ridges = np.abs(np.gradient(across, axis=1) + np.gradient(along, axis=2))
    for body in bodies:
        for values in (grey, (blue - red) / peak, (2 * green - red - blue) / peak, edges, ridges):
            centre = mean(values, body)
            columns += [centre, np.sqrt(mean((values - centre[:, None, None]) ** 2, body))]
        columns += [body.mean(axis=(1, 2)), mean(np.abs(along) - np.abs(across), body)]
        # What is left as the outline is worn away tells legs and waists from a compact body.
        core = body
        for _ in range(3):
            core = (
                core * np.roll(core, 1, 1) * np.roll(core, -1, 1) * np.roll(core, 1, 2) * np.roll(core, -1, 2)
            )
            columns.append(mean(core, body))

    maps = [_folded(values, cell) for values, cell in ((shape, 4), (edges, 4), ((blue - red) / peak, 8))]
    midline = shape[:, 14:18].mean(axis=1)[:, 4:-4].reshape(-1, 12, 2).mean(axis=2)
    return np.column_stack([*columns, midline, *maps]).astype(np.float32)


def _folded(values: np.ndarray, cell: int) -> np.ndarray:
    """Cell means, with left and right flank averaged."""
    count = _GRID // cell
    cells = values.reshape(-1, count, cell, count, cell).mean(axis=(2, 4))
    return np.sqrt(np.abs(cells + cells[:, ::-1]))[:, count // 4 : count // 2].reshape(-1, count * count // 4)
