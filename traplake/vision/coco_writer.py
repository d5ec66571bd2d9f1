"""Masks as a whole COCO file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pydantic_core

from traplake.lake.files import written_aside
from traplake.vision import rle
from traplake.vision.detections import Detections
from traplake.vision.outlines import outline


def write_coco(
    target: str | Path, photos: Iterable[tuple[str, Detections]], polygons: bool = False, scores: bool = True
) -> int:
    """Write photos, each a file name and its masks, as they come. Returns the number of masks.

    Masks are exact run lengths, or one polygon each for labelling tools. A mask's category is its
    `data["label"]`, else `arthropod`.
    """
    images: list[dict[str, Any]] = []
    categories, count = {"arthropod": 1}, 0
    with written_aside(target) as path, path.open("wb") as file:
        file.write(b'{"info":{"description":"Written by traplake"},"licenses":[],"annotations":[')
        for file_name, masks in photos:
            width, height = masks.size
            images.append({"id": len(images) + 1, "file_name": file_name, "width": width, "height": height})
            labels = masks.data.get("label", [None] * len(masks))
            entries = [
                {
                    "id": count + at,
                    "image_id": len(images),
                    "category_id": categories.setdefault(label or "arthropod", len(categories) + 1),
                    **entry,
                }
                for at, (label, entry) in enumerate(
                    zip(labels, _entries(masks, polygons, scores), strict=True), 1
                )
            ]
            if entries:
                file.write(b"," * (count > 0) + pydantic_core.to_json(entries)[1:-1])
            count += len(entries)
        names = [{"id": number, "name": name, "supercategory": ""} for name, number in categories.items()]
        file.write(b"]," + pydantic_core.to_json({"images": images, "categories": names})[1:])
    return count


def _entries(masks: Detections, polygons: bool, scores: bool) -> list[dict[str, Any]]:
    if polygons:
        shapes: list[Any] = [[ring] if (ring := outline(masks, at)) else [] for at in range(len(masks))]
    else:
        shapes = [{"size": masks.size[::-1], "counts": counts} for counts in rle.encode(masks)]
    boxes = np.hstack([masks.boxes[:, :2], masks.boxes[:, 2:] - masks.boxes[:, :2]])
    return [
        {
            "bbox": box,
            "area": area,
            "iscrowd": 0,
            "segmentation": shape,
            **({"score": score} if scores else {}),
        }
        for box, area, shape, score in zip(
            boxes.tolist(), masks.areas.tolist(), shapes, masks.scores.tolist(), strict=True
        )
    ]
