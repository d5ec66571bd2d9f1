"""Neighbouring levels of the pyramid, and neighbouring peaks, may propose one animal twice."""

import numpy as np
from numpy.typing import NDArray

from traplake.models.traynet.geometry import BOX, CONFIDENCE, POINT, Proposals, box_iou, long_sides
from traplake.vision.detections import Detections
from traplake.vision.overlaps import box_overlaps, mask_overlaps

_SAME_BOX_IOU = 0.55
_MOST_COVERED = 0.55


def distinct_proposals(proposals: Proposals) -> Proposals:
    """Only boxes that nearly coincide are dropped: animals that cross have much of their boxes in common."""
    proposals = proposals[np.argsort(-proposals[CONFIDENCE], kind="stable")]
    boxes = proposals[BOX]
    one, other, _ = box_overlaps(boxes, boxes)
    return proposals[
        _survivors(one, other, box_iou(boxes[one], boxes[other]) > _SAME_BOX_IOU, np.zeros(len(boxes)))
    ]


def distinct_masks(masks: Detections) -> Detections:
    """Best first, without those whose pixels mostly belong to better ones."""
    masks = masks[np.argsort(-masks.scores, kind="stable")]
    return masks[_survivors(*mask_overlaps(masks, masks), _MOST_COVERED * masks.areas)]


def unexplained(proposals: Proposals, masks: Detections) -> Proposals:
    """Without those whose point lies on a mask, unless the mask is too small to be the same animal."""
    corners = np.floor(proposals[POINT])
    proposal, mask, _ = mask_overlaps(Detections.from_boxes(masks.size, np.c_[corners, corners + 1]), masks)
    explained = long_sides(masks.boxes)[mask] > 0.7 * long_sides(proposals[BOX])[proposal]
    return np.delete(proposals, proposal[explained], axis=0)


def _survivors(one: NDArray, other: NDArray, losses: NDArray, allowances: NDArray) -> NDArray[np.bool_]:
    """In order, each survivor takes its loss from the later ones' allowances. An overdrawn one is out."""
    pairs = np.flatnonzero((one < other) & (losses > 0))
    pairs, left = pairs[np.argsort(one[pairs], kind="stable")], allowances.tolist()
    for better, worse, loss in zip(
        one[pairs].tolist(), other[pairs].tolist(), losses[pairs].tolist(), strict=True
    ):
        if left[better] >= 0:
            left[worse] -= loss
    return np.array(left) >= 0
