"""The paper's watershed: each connected region darker than the tray is an animal.

The paper cuts at grey 200 of 255. Here the cut follows the photo's own background, so that uneven
light, a grey tray or a coloured card work too. Touching animals stay one mask.
"""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from traplake.errors import UsageError
from traplake.vision.detections import Detections, Pixels, spans
from traplake.vision.qr_codes import code_outlines

_SMALLEST_PX = 15
_WHITE = 200
_CUT = 0.92
"""A share of the background's grey. The paper's 200 is 0.87 of its trays', and loses more wings and legs."""
_BACKGROUND_STEP = 8
_BACKGROUND_WINDOWS = (61, 15)
"""In steps. The first is wider than the largest animals; the second follows shadows, if there are any."""
_EVEN_NOISE = 0.015 * _WHITE
_RIM_SPAN = 0.8


class Watershed:
    threshold = 0.5

    def __init__(self, weights: Path | None = None) -> None:
        if weights:
            raise UsageError("`watershed` takes no weights.")

    def __call__(self, pixels: Pixels) -> Detections:
        lightness, noise = _lightness(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
        cut = max(min(_CUT * _WHITE, _WHITE - 3 * noise), _WHITE / 2)
        dark = (lightness < cut).view(np.uint8)
        for corners in code_outlines(pixels):
            cv2.fillConvexPoly(dark, corners, 0)
        regions = Detections.from_labels(cv2.connectedComponents(dark)[1])
        extent = (regions.bounds[:, 2:] - regions.bounds[:, :2]) / regions.size
        # Only a rim or a shadow stretches across the photo while filling little of its box.
        rim = (extent.max(axis=1) > _RIM_SPAN) & (
            regions.areas < 0.2 * extent.max(axis=1) ** 2 * lightness.size
        )
        regions = regions[(regions.areas >= _SMALLEST_PX) & ~rim]
        x, top, bottom = regions.runs.T
        rows = spans(top.astype(np.int64), (bottom - top).astype(np.int64))
        values = lightness[rows, np.repeat(x, bottom - top)]
        darkest = np.minimum.reduceat(values, np.cumsum(regions.areas) - regions.areas)
        # Faint regions are stains and noise, and the smallest are mostly dust.
        depth = (cut - darkest) / (cut - darkest + max(noise, 0.1 * _WHITE))
        return regions.with_scores(depth * regions.areas / (regions.areas + _SMALLEST_PX / 2))


def _lightness(grey: NDArray[Any]) -> tuple[NDArray[Any], float]:
    """Each pixel against the background around it, which becomes `_WHITE`, and the background's noise."""
    small = np.ascontiguousarray(grey[::_BACKGROUND_STEP, ::_BACKGROUND_STEP])
    dark, middle, light = np.percentile(small, [0.5, 50, 99.5])
    if middle < 50 and light - middle > 2 * (middle - dark):
        # Pale animals on a black tray.
        grey, small = cv2.bitwise_not(grey), cv2.bitwise_not(small)
    for window in _BACKGROUND_WINDOWS:
        background = cv2.medianBlur(small, window).clip(min=1)
        noise = 1.4826 * _WHITE * float(np.median(np.abs(small / background - 1)))
        if noise <= _EVEN_NOISE:
            break
    return cv2.divide(grey, cv2.resize(background, grey.shape[::-1]), scale=_WHITE), noise
