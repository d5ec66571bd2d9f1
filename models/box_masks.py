"""Masks for a photo's boxes.

Encoding a tile costs SAM as much as some thirty boxes, and it draws masks at a quarter of its input's
resolution. So each box is cut out with its surroundings and enlarged, and the cut-outs are packed
into tiles: no time goes to empty tray, and a midge is outlined as finely as a fly.
"""

from collections.abc import Callable

import cv2
import numpy as np

from traplake.vision.detections import Detections, Integers, Numbers, Pixels

BoxSegmenter = Callable[[Pixels, Numbers], Detections]

SHEET_SIDE = 512
_CONTEXT = 1.7
"""A cut-out's side, as a multiple of its box's longer side."""


def masks_for_boxes(photo: Pixels, boxes: Numbers, segment: BoxSegmenter) -> Detections:
    """One mask for each row of (x0, y0, x1, y1), within that box. It is empty where SAM finds nothing."""
    sides = np.ceil((boxes[:, 2:] - boxes[:, :2]).max(axis=1) * _CONTEXT).clip(min=8).astype(np.int64)
    corners = np.round((boxes[:, :2] + boxes[:, 2:] - sides[:, None]) / 2).astype(np.int64)
    inner = boxes - np.tile(corners, 2)
    cells = np.select([sides <= 128, sides <= 256], [128, 256], SHEET_SIDE)
    crops, scores = {}, np.zeros(len(boxes))
    for cell in np.unique(cells).tolist():
        across, alike = SHEET_SIDE // cell, np.flatnonzero(cells == cell)
        for packed in np.split(alike, np.arange(across**2, len(alike), across**2)):
            places = np.stack(np.divmod(np.arange(len(packed)), across)[::-1], axis=1) * cell
            sheet = np.zeros((SHEET_SIDE, SHEET_SIDE, 3), np.uint8)
            for index, (x, y) in zip(packed, places, strict=True):
                sheet[y : y + cell, x : x + cell] = _resized(
                    _cut_out(photo, corners[index], sides[index]), cell
                )
            found = segment(sheet, inner[packed] * cell / sides[packed, None] + np.tile(places, 2))
            scores[packed] = found.scores
            for position, (index, (x, y)) in enumerate(zip(packed, places, strict=True)):
                mask = found[position].moved(-x, -y, (cell, cell)).labels().astype(np.float32)
                x0, y0, x1, y1 = np.floor(inner[index] + 0.5).astype(np.int64)
                crops[int(index)] = _resized(mask, sides[index])[y0:y1, x0:x1] >= 0.5
    in_order = (crops[index] for index in range(len(boxes)))
    return Detections.from_crops(photo.shape[1::-1], np.floor(boxes[:, :2] + 0.5), in_order, scores)


def _cut_out(photo: Pixels, corner: Integers, side: int) -> Pixels:
    """A square of the photo, with the edge's pixels repeated where it lies outside."""
    x = np.arange(corner[0], corner[0] + side).clip(0, photo.shape[1] - 1)
    y = np.arange(corner[1], corner[1] + side).clip(0, photo.shape[0] - 1)
    return photo[y[:, None], x]


def _resized(square: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(
        square, (side, side), interpolation=cv2.INTER_AREA if side < len(square) else cv2.INTER_CUBIC
    )
