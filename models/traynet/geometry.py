"""What the two networks are shown, in training and in detection, and how maps become proposals.

Coordinates are continuous: pixel `i` covers `i` to `i + 1`.
"""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from traplake.vision.detections import Numbers, Pixels

STRIDE = 4
"""Pixels per cell, in the finder's maps and the outliner's prompts."""
LONGEST_PX = 64
"""An animal with a longer box is left to the next level of the pyramid."""
SHORTEST_PX = 24
"""An animal with a shorter box is left to the level below, if there is one."""
CROP_SIZES = (48, 64, 96, 144)
_CROP_SIDES_PX = (54, 90, 190)
"""The longest stretch of the photo that goes into each size of crop but the last."""

Proposals = NDArray[np.float64]
"""Rows of x and y of a point on the body, x0, y0, x1 and y1 of the box, and the finder's confidence."""
POINT, BOX, CONFIDENCE = np.s_[:, :2], np.s_[:, 2:6], np.s_[:, 6]


def pyramid(pixels: Pixels) -> list[Pixels]:
    """The photo, halved again and again until an animal that fills it is within the finder's reach."""
    levels = [pixels]
    while max(levels[-1].shape[:2]) > LONGEST_PX and min(levels[-1].shape[:2]) >= 2:
        height, width = (side // 2 for side in levels[-1].shape[:2])
        even = levels[-1][: 2 * height, : 2 * width]
        levels.append(np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA), np.uint8))
    return levels


def sample(
    levels: Sequence[NDArray[Any]], frame: Numbers, size: int, border: int = cv2.BORDER_REPLICATE
) -> Any:
    """A square picture whose points `frame` (2 × 3) maps into the photo, from the level nearest in scale."""
    (a, b, x), (c, d, y) = frame.tolist()
    level = min(len(levels) - 1, max(0, math.floor(math.log2(math.hypot(a, c)) + 0.4)))
    a, b, x, c, d, y = (value / 2**level for value in (a, b, x, c, d, y))
    # OpenCV warps only from pictures under 32,768 px a side, so it gets just the part that is needed.
    height, width = levels[level].shape[:2]
    left, right = _span(x, a * size, b * size, width)
    top, bottom = _span(y, c * size, d * size, height)
    between_centres = np.array([[a, b, x - left + (a + b - 1) / 2], [c, d, y - top + (c + d - 1) / 2]])
    part = levels[level][top:bottom, left:right]
    return cv2.warpAffine(
        part, between_centres, (size, size), None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, border
    )


def _span(origin: float, across: float, down: float, limit: int) -> tuple[int, int]:
    start = min(max(int(origin + min(across, 0) + min(down, 0)) - 1, 0), limit - 1)
    return start, max(int(origin + max(across, 0) + max(down, 0)) + 2, start + 1)


def long_sides(boxes: Numbers) -> Numbers:
    return np.maximum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])


def box_iou(first: Numbers, second: Numbers) -> Numbers:
    ends, starts = np.minimum(first[..., 2:], second[..., 2:]), np.maximum(first[..., :2], second[..., :2])
    shared = (ends - starts).clip(min=0).prod(axis=-1)
    own, others = ((boxes[..., 2:] - boxes[..., :2]).prod(axis=-1) for boxes in (first, second))
    return shared / (own + others - shared)


def propose(maps: NDArray[np.float32], floor: float) -> Proposals:
    """One at each peak. The maps hold a logit, the box's centre in box sizes, and its log size in cells."""
    logits = np.ascontiguousarray(maps[0])
    peaks = (logits > math.log(floor / (1 - floor))) & (
        logits == cv2.dilate(logits, np.ones((3, 3), np.uint8))
    )
    rows, columns = np.divmod(np.flatnonzero(peaks), peaks.shape[1])
    values = maps[:, rows, columns].T.astype(np.float64)
    points = STRIDE * (np.c_[columns, rows] + 0.5)
    sizes = STRIDE * np.exp(values[:, 3:].clip(-1, 5))
    centres = points + values[:, 1:3] * sizes
    return np.c_[points, centres - sizes / 2, centres + sizes / 2, 1 / (1 + np.exp(-values[:, 0]))]


def within_reach(boxes: Numbers, level: int) -> NDArray[np.bool_]:
    sides = long_sides(boxes)
    return (sides <= LONGEST_PX) & (sides > (SHORTEST_PX if level else 0))


def squares(boxes: Numbers) -> tuple[Numbers, Numbers]:
    """The top left corner and the side of the crop around each box, with room for the box to be wrong."""
    sides = np.maximum(1.3 * long_sides(boxes) + 14, 32).round()
    return ((boxes[:, :2] + boxes[:, 2:] - sides[:, None]) / 2).round(), sides


def crop_sizes(sides: Numbers) -> NDArray[np.int64]:
    return np.array(CROP_SIZES)[np.searchsorted(_CROP_SIDES_PX, sides)]


def crop_frame(corner: Numbers, side: float, size: int) -> Numbers:
    return np.array([[side / size, 0, corner[0]], [0, side / size, corner[1]]])


def prompts(proposals: Proposals, corners: Numbers, sides: Numbers, size: int) -> NDArray[np.float32]:
    """Which animal in each crop is meant: its box as one map, and its point as a blot on another."""
    cells = size // STRIDE
    places = (proposals[:, :6].reshape(-1, 3, 2) - corners[:, None]) * (cells / sides[:, None, None])
    point, start, end = places.astype(np.float32).transpose(1, 0, 2)[..., None]
    centres = np.arange(cells, dtype=np.float32) + 0.5
    inside = (np.minimum(centres - start, end - centres) + 0.5).clip(0, 1)
    near = np.exp(-0.5 * ((centres - point) / (cells / 12)) ** 2)
    along = np.stack([inside, near], axis=1)
    return along[:, :, 1, :, None] * along[:, :, 0, None, :]
