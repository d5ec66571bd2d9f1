"""A mask's outline, and the sizes taken from it."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from traplake.vision.detections import Detections, Numbers

_TOLERANCE = 0.3
"""Less than the distance from an outline to the nearest pixel's centre."""


def outline(masks: Detections, index: int) -> list[float]:
    """One ring, as x, y, x, y…, that covers the mask's own pixels when drawn again.

    Holes and loose parts are joined to it by cuts of no width, since Label Studio reads
    only the first ring.
    """
    # At twice the size, contours keep to the right side of each pixel's centre, also along thin legs.
    doubled = masks.crop(index).view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    rings = [_ring(contour[:, 0]) for contour in sorted(contours, key=len, reverse=True)]
    whole = rings[0]
    for ring in rings[1:]:
        near = np.square(whole - ring[0]).sum(axis=1).argmin()
        start = np.square(ring - whole[near]).sum(axis=1).argmin()
        whole = np.concatenate([whole[: near + 1], ring[start:], ring[: start + 1], whole[near:]])
    return (whole + masks.bounds[index, :2]).ravel().tolist()


def _ring(contour: NDArray[Any]) -> Numbers:
    """Through the middle of each outer pixel edge, so that a slope is a line and not stairs."""
    corners = (contour + 1) // 2
    corners = corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]
    middles = ((corners + np.roll(corners, 1, axis=0)) / 2).astype(np.float32)
    return cv2.approxPolyDP(middles, _TOLERANCE, True)[:, 0].astype(np.float64)


def lengths_and_widths(masks: Detections) -> Numbers:
    """Rows of the long and the short side of the smallest rectangle around each mask; NaN if it is empty."""
    x, top, bottom = masks.runs.T
    centres = np.stack([x, top, x, bottom - 1], axis=1).reshape(-1, 2)
    sides = np.full((len(masks), 2), np.nan)
    for index in np.flatnonzero(masks.areas):
        points = centres[2 * masks.offsets[index] : 2 * masks.offsets[index + 1]]
        sides[index] = cv2.minAreaRect(points - points[0])[1]
    # The rectangle goes through the centres of the outermost pixels.
    return np.sort(sides, axis=1)[:, ::-1].round(3) + 1
