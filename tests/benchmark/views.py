"""Trays of known animals, and what an imperfect model would see of them tile by tile."""

import cv2
import numpy as np

from traplake.vision.detections import Detections
from traplake.vision.tiles import tile_grid


def animals(size, count, seed=0, longest=60):
    """Ellipses with a leg each, at random places: some touch, and some lie across others."""
    rng, crops = np.random.default_rng(seed), []
    for length in np.clip(rng.lognormal(2.6, 0.6, count), 3, longest).astype(int).tolist():
        crop, centre = np.zeros((2 * length + 3,) * 2, np.uint8), (length + 1,) * 2
        cv2.ellipse(crop, centre, (length, max(length * 2 // 5, 2)), rng.uniform(0, 180), 0, 360, 1, -1)
        cv2.line(crop, centre, rng.integers(0, 2 * length, 2).tolist(), 1)
        crops.append(crop)
    corners = [rng.integers(0, np.subtract(size, len(crop))) for crop in crops]
    return Detections.from_crops(size, corners, crops)


def tile_predictions(truth, size=512, overlap=0.6, seed=None):
    """Each tile with the parts of animals in it. With a seed, they are a pixel off and scored at random."""
    rng = np.random.default_rng(seed)
    for tile in tile_grid(*truth.size, size, overlap):
        near = ((truth.bounds[:, :2] < tile[2:]) & (truth.bounds[:, 2:] > tile[:2])).all(axis=1)
        dx, dy = (0, 0) if seed is None else rng.choice([-1, 0, 0, 0, 0, 1], 2)
        seen = truth[near].moved(dx - tile[0], dy - tile[1], tuple(tile[2:] - tile[:2]))
        seen = seen[seen.areas > 0]
        yield tile, seen if seed is None else seen.with_scores(rng.uniform(0.35, 1, len(seen)))


def in_photo(predictions, size):
    """All tiles' masks in the photo's frame, and the tile of each."""
    tiles, parts = zip(*predictions, strict=True)
    moved = [part.moved(*tile[:2], size) for tile, part in zip(tiles, parts, strict=True)]
    return Detections.concatenate(size, moved), np.repeat(tiles, list(map(len, parts)), axis=0)
