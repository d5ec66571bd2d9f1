"""Crops of detections and of specimen photos, described one file at a time."""

import cv2
import numpy as np
import polars as pl

from traplake.lake.run import Notes, Result, Task
from traplake.models.classifier.features import describe
from traplake.sources.photos import read_photo
from traplake.vision.detections import Pixels

VERSION = 1
_SPECIMEN_SIDE = 160


def tray_task(image_id: str, sample_code: str | None, uri: str, boxes: np.ndarray) -> Task:
    """`boxes` are rows of left, top, right and bottom."""
    edges = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])])
    return Task(image_id, sample_code, (uri,), edges.astype("<i4").tobytes())


def describe_tray(locations: list[str], boxes: bytes, backbone: str) -> tuple[pl.DataFrame, Notes]:
    pixels = read_photo(locations[0])
    height, width = pixels.shape[:2]
    edges = np.frombuffer(boxes, "<i4").reshape(-1, 4).clip(0, [width - 1, height - 1, width, height])
    crops = [pixels[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)] for x0, y0, x1, y1 in edges]
    return pl.DataFrame({"features": describe(crops, backbone)}), {}


def describe_specimen(locations: list[str], backbone: str) -> tuple[pl.DataFrame, Notes]:
    return pl.DataFrame({"features": describe([_animal(read_photo(locations[0]))], backbone)}), {}


def features_of(result: Result) -> np.ndarray:
    return result.frame()["features"].to_numpy()


def _animal(photo: Pixels) -> np.ndarray:
    """The box of the largest dark patch, about as coarse as an animal on a tray."""
    scale = min(1, _SPECIMEN_SIDE / max(photo.shape[:2]))
    size = [max(1, round(side * scale)) for side in photo.shape[1::-1]]
    small = cv2.resize(photo, size, interpolation=cv2.INTER_AREA)
    _, dark = cv2.threshold(
        cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU
    )
    patches = cv2.connectedComponentsWithStats(dark)[2][1:]
    if not len(patches):
        return small
    left, top, width, height, _ = patches[patches[:, cv2.CC_STAT_AREA].argmax()]
    return small[top : top + height, left : left + width]
