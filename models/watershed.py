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

_SMALLEST_PX = 15
_WHITE = 200
_CUT = 200 / 230
"""The paper's threshold as a share of its trays' grey."""
_BACKGROUND_STEP = 8
_BACKGROUND_WINDOW = 61
"""In steps: wider than the body of the largest animals."""
_RIM_SPAN = 0.6


class Watershed:
    threshold = 0.5

    def __init__(self, weights: Path | None = None) -> None:
        if weights:
            raise UsageError("`watershed` takes no weights.")

    def __call__(self, pixels: Pixels) -> Detections:
        lightness = _lightness(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
        cut, noise = _cut(lightness)
        regions = Detections.from_labels(cv2.connectedComponents((lightness < cut).view(np.uint8))[1])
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


def _lightness(grey: NDArray[Any]) -> NDArray[Any]:
    """Each pixel against the background around it, which becomes `_WHITE`. Dark backgrounds are inverted."""
    height, width = grey.shape
    small = np.ascontiguousarray(grey[::_BACKGROUND_STEP, ::_BACKGROUND_STEP])
    dark, middle, light = np.percentile(small, [0.5, 50, 99.5])
    if middle < 80 and light - middle > 2 * (middle - dark):
        grey, small = cv2.bitwise_not(grey), cv2.bitwise_not(small)
    background = cv2.resize(cv2.medianBlur(small, _BACKGROUND_WINDOW).clip(min=1), (width, height))
    return cv2.divide(grey, background, scale=_WHITE)


def _cut(lightness: NDArray[Any]) -> tuple[float, float]:
    """The threshold, lowered where the background is noisy, and that noise."""
    sample = lightness[::_BACKGROUND_STEP, ::_BACKGROUND_STEP].astype(np.float32)
    noise = 1.4826 * float(np.median(np.abs(sample - _WHITE)))
    return max(min(_CUT * _WHITE, _WHITE - 4 * noise), _WHITE / 2), noise
