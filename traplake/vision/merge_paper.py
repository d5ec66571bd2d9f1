"""Tiles merged as MassID45's authors did, with SAHI 0.11.18's GREEDYNMM on box intersection over smaller.

Masks pass through polygons, which shrinks them by half a pixel all round, and a small animal inside a
large one's box is swallowed. Both are kept here, since the published scores contain them. That SAHI
needs NumPy 1, so it is the tests' oracle and not a dependency.
"""

import cv2
import hotcoco
import numpy as np
import shapely

from traplake.vision import rle
from traplake.vision.detections import Detections, Integers, Numbers, Size

Outline = list[Integers]
"""Rings of (x, y) rows."""

_MATCH = 0.5


def merge_as_paper(views: Detections) -> Detections:
    """From the masks of all tiles, in the photo's frame and in the order in which they were predicted."""
    return drawn(views.size, *merge_outlines(traced(views), views.scores))


def traced(masks: Detections) -> list[Outline]:
    """Contours through the boundary pixels. A mask one pixel thin may have none."""
    outlines = []
    for crop, (x, y) in zip(masks.crops(), masks.bounds[:, :2].tolist(), strict=True):
        padded = np.pad(crop.view(np.uint8), 1)
        contours, _ = cv2.findContours(padded, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(x - 1, y - 1))
        outlines.append([contour[:, 0].astype(np.int64) for contour in contours if len(contour) >= 3])
    return outlines


def merge_outlines(outlines: list[Outline], scores: Numbers) -> tuple[list[Outline], Numbers]:
    """Each best remaining outline takes all that its box matches, and keeps its own score."""
    # SAHI ranks in single precision. Its order among equal scores varies with the build of PyTorch.
    order = [at for at in np.argsort(scores.astype(np.float32), kind="stable")[::-1] if outlines[at]]
    outlines, scores = [outlines[at] for at in order], scores[order]
    boxes = np.array([_box(outline) for outline in outlines]).reshape(-1, 4)
    tree, free = shapely.STRtree(shapely.box(*boxes.T)), np.ones(len(boxes), bool)
    merged, merged_scores = [], []
    for best, outline in enumerate(outlines):
        if not free[best]:
            continue
        free[best], box, score = False, boxes[best], scores[best]
        near = np.sort(tree.query(tree.geometries[best]))
        taken = near[free[near] & (_over_smaller(box, boxes[near]) >= _MATCH)]
        free[taken] = False
        for other in taken:
            if _over_smaller(box, boxes[other]) > _MATCH:
                outline, score = _united(outline, outlines[other]), max(score, scores[other])
                box = _box(outline or [box.reshape(2, 2), boxes[other].reshape(2, 2)])
        merged.append(outline)
        merged_scores.append(score)
    return merged, np.array(merged_scores)


def drawn(size: Size, outlines: list[Outline], scores: Numbers) -> Detections:
    """As pycocotools draws SAHI's results, with the boxes that those state. Rings without area are lost."""
    solid = [[ring for ring in outline if shapely.Polygon(ring).area] for outline in outlines]
    kept = [at for at, outline in enumerate(solid) if outline]
    texts = []
    for at in kept:
        parts = [hotcoco.mask.fr_poly(ring.ravel().tolist(), size[1], size[0]) for ring in solid[at]]
        texts.append(hotcoco.mask.merge(parts)["counts"].decode())
    boxes = np.array([_box(outlines[at]) for at in kept], float).reshape(-1, 4)
    return rle.decode(size, texts, scores[kept]).with_data(box=boxes)


def _box(outline: Outline) -> Integers:
    points = np.concatenate(outline)
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def _over_smaller(box: Integers, others: Integers) -> Numbers:
    shared = np.minimum(box[2:], others[..., 2:]) - np.maximum(box[:2], others[..., :2])
    smaller = np.minimum((box[2:] - box[:2]).prod(), (others[..., 2:] - others[..., :2]).prod(axis=-1))
    return shared.clip(min=0).prod(axis=-1) / np.maximum(smaller, 1)


def _united(first: Outline, second: Outline) -> Outline:
    """The outer rings of the union, with vertices truncated to integers."""
    shapes = [
        shapely.MultiPolygon([shapely.Polygon(ring) for ring in one]).buffer(0) for one in (first, second)
    ]
    union = shapely.union(*shapes)
    parts = (
        [union]
        if union.geom_type == "Polygon"
        else shapely.get_parts(shapely.buffer(shapely.get_parts(union), 0))
    )
    return [shapely.get_coordinates(part.exterior)[:-1].astype(np.int64) for part in parts if part.area]
