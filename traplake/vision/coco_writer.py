"""Masks as a whole COCO file."""

from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pydantic_core

from traplake.lake.files import written_aside
from traplake.vision import rle
from traplake.vision.detections import Detections
from traplake.vision.outlines import outline


def write_coco(
    target: str | Path,
    photos: Iterable[tuple[str, Detections]],
    polygons: bool = False,
    scores: bool = True,
    boxes: bool = True,
) -> int:
    """Write photos, each a file name and its masks, as they come. Returns the number of masks.

    Masks are exact run lengths, or `polygons` for labelling tools. A mask's category is its
    `data["label"]`, else `arthropod`.
    """
    images: list[dict[str, Any]] = []
    categories, count = {"arthropod": 1}, 0
    with written_aside(target) as path, path.open("wb") as file:
        file.write(b'{"info":{"description":"Written by traplake"},"licenses":[],"annotations":[')
        for file_name, masks in photos:
            width, height = masks.size
            images.append({"id": len(images) + 1, "file_name": file_name, "width": width, "height": height})
            entries = _entries(masks, polygons, scores, boxes)
            for at, (entry, label) in enumerate(
                zip(entries, masks.data.get("label", repeat(None)), strict=False)
            ):
                category = categories.setdefault(str(label or "arthropod"), len(categories) + 1)
                entry.update(id=count + at + 1, image_id=len(images), category_id=category)
            if entries:
                file.write(b"," * (count > 0) + pydantic_core.to_json(entries)[1:-1])
            count += len(entries)
        names = [{"id": number, "name": name, "supercategory": ""} for name, number in categories.items()]
        file.write(b"]," + pydantic_core.to_json({"images": images, "categories": names})[1:])
    return count


def _entries(masks: Detections, polygons: bool, scores: bool, boxes: bool) -> list[dict[str, Any]]:
    shapes: list[Any]
    if polygons:
        shapes = [_polygon(masks, at) for at in range(len(masks))]
    else:
        shapes = [{"size": masks.size[::-1], "counts": counts} for counts in rle.encode(masks)]
    rectangles = np.hstack([masks.boxes[:, :2], masks.boxes[:, 2:] - masks.boxes[:, :2]]).tolist()
    crowds = masks.data.get("crowd", np.zeros(len(masks))).astype(int).tolist()
    return [
        {"area": area, "iscrowd": crowd}
        | ({"bbox": box} if boxes or not shape else {})
        | ({"segmentation": shape} if boxes or shape else {})
        | ({"score": score} if scores else {})
        for shape, box, area, crowd, score in zip(
            shapes, rectangles, masks.areas.tolist(), crowds, masks.scores.tolist(), strict=True
        )
    ]


def _polygon(masks: Detections, at: int) -> list[list[float]]:
    """One ring, as it was drawn if it was. A box stays a box."""
    drawn, shape = (masks.data[name][at] if name in masks.data else None for name in ("polygons", "shape"))
    if shape == "box" or not masks.areas[at]:
        return []
    return drawn if drawn and len(drawn) == 1 else [outline(masks, at)]
