"""Neighbouring levels of the pyramid, and neighbouring peaks, may propose one animal twice."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from traplake.models.traynet.geometry import BOX, CONFIDENCE, Proposals, box_iou
from traplake.vision.detections import Integers, Numbers

_SAME_BOX_IOU = 0.65
_MOST_COVERED = 0.55


class Outline(NamedTuple):
    proposal: Numbers
    """As it was proposed, but with the bounds of the mask as its box."""
    mask: NDArray[np.bool_]
    score: float
    cramped: bool
    """Whether it reaches the edge of its crop."""


def distinct_proposals(proposals: Proposals) -> Proposals:
    """Only boxes that nearly coincide are dropped: animals that cross have much of their boxes in common."""
    proposals = proposals[np.argsort(-proposals[CONFIDENCE], kind="stable")]
    pairs, kept = _overlapping(proposals[BOX]), np.ones(len(proposals), bool)
    same = box_iou(proposals[BOX][pairs[:, 0]], proposals[BOX][pairs[:, 1]]) > _SAME_BOX_IOU
    for better, worse in pairs[same].tolist():
        kept[worse] &= not kept[better]
    return proposals[kept]


def distinct_outlines(outlines: Sequence[Outline]) -> list[Outline]:
    """Best first, without those whose pixels mostly belong to better ones."""
    ranked = sorted(outlines, key=lambda outline: -outline.score)
    boxes = np.reshape([outline.proposal[2:6] for outline in ranked], (-1, 4)).astype(int)
    spare = [_MOST_COVERED * np.count_nonzero(outline.mask) for outline in ranked]
    edges = boxes.tolist()
    for better, worse in _overlapping(boxes).tolist():
        if spare[better] >= 0 and spare[worse] >= 0:
            first = _within(ranked[better].mask, edges[better], edges[worse])
            spare[worse] -= np.count_nonzero(first & _within(ranked[worse].mask, edges[worse], edges[better]))
    return [outline for outline, left in zip(ranked, spare, strict=True) if left >= 0]


def _within(mask: NDArray[np.bool_], box: list[int], other: list[int]) -> NDArray[np.bool_]:
    x, y = box[:2]
    return mask[max(other[1] - y, 0) : other[3] - y, max(other[0] - x, 0) : other[2] - x]


def _overlapping(boxes: NDArray) -> Integers:
    """Pairs of an earlier and a later box, by the earlier: its own fate is settled when it is reached."""
    shapes = shapely.box(*boxes.T)
    pairs = shapely.STRtree(shapes).query(shapes).T
    pairs = pairs[pairs[:, 0] < pairs[:, 1]]
    return pairs[np.argsort(pairs[:, 0], kind="stable")]
