"""A photo with its masks outlined, for judging by eye."""

import re
from pathlib import Path

import cv2
import numpy as np

from traplake.lake import files
from traplake.sources.photo_names import OVERLAY_SUFFIX
from traplake.vision.detections import Detections, Pixels

# Neighbours get different colours, so that two touching animals can be told from one.
_COLOURS = ((230, 25, 75), (0, 110, 255), (245, 110, 0), (170, 40, 220), (0, 190, 215), (255, 0, 200))
_TRUTH = (0, 170, 0)


def overlay(
    pixels: Pixels, found: Detections, truth: Detections | None = None, longest: int = 4096
) -> Pixels:
    """The detections outlined in colours and the truth in green, at most `longest` pixels a side."""
    scale = min(1.0, longest / max(pixels.shape[:2]))
    size = tuple(max(1, round(side * scale)) for side in pixels.shape[1::-1])
    picture = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    thickness = 1 + max(size) // 2000
    for masks, colours in ((truth, (_TRUTH,)), (found, _COLOURS)):
        if masks is None:
            continue
        for rank, index in enumerate(np.argsort(masks.bounds[:, 0], kind="stable")):
            if masks.areas[index]:
                crop = masks.crop(index).view(np.uint8)
                contours, _ = cv2.findContours(crop, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
                lines = [
                    ((line + masks.bounds[index, :2] + 0.5) * scale).astype(np.int32) for line in contours
                ]
                cv2.polylines(picture, lines, True, colours[rank % len(colours)], thickness)
    return np.asarray(picture, np.uint8)


def jpeg(pixels: Pixels) -> bytes:
    """A picture as a JPEG file's content, with colour at full resolution so that thin lines stay clear."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 85]
    options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def write_overlay(
    folder: Path, name: str, pixels: Pixels, found: Detections, truth: Detections | None = None
) -> None:
    """As `NAME.overlay.jpg`, which can neither replace a photo nor leave the folder."""
    target = folder / f"{re.sub(r'[/:]', '_', Path(name).as_posix()).lstrip('.')}{OVERLAY_SUFFIX}"
    files.write_bytes(target, jpeg(overlay(pixels, found, truth)))
