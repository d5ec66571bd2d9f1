"""What each network should answer on a view, and the losses that measure how far off it is."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from traplake.models.traynet import geometry
from traplake.models.traynet.geometry import BOX, CONFIDENCE, LONGEST_PX, STRIDE, Proposals
from traplake.models.traynet.views import VIEW_PX, View

_CELLS = STRIDE * (np.arange(VIEW_PX // STRIDE, dtype=np.float32) + 0.5)
_UNMARKED_WEIGHT = 0.3
_CROPS_PER_VIEW = (6, 2, 1)
"""By level. Large animals' crops cost more."""


class Lesson(NamedTuple):
    """One crop for the outliner, or a batch of them."""

    crop: Tensor
    prompt: Tensor
    mask: Tensor
    outlined: Tensor
    animal: Tensor
    weight: Tensor


def finder_targets(view: View) -> NDArray[np.float32]:
    """Maps of: the peaks, how much a false peak costs, how much the box counts, and the four box values."""
    targets = np.zeros((7, len(_CELLS), len(_CELLS)), np.float32)
    peaks, false_cost, box_weight, box = targets[0], targets[1], targets[2], targets[3:]
    false_cost[:] = 1 if view.source.complete else _UNMARKED_WEIGHT
    sizes, lengths = view.boxes[:, 2:] - view.boxes[:, :2], geometry.long_sides(view.boxes)
    for animal in np.argsort(-lengths):
        if lengths[animal] > 1.8 * LONGEST_PX:
            continue
        (x, y), (width, height) = view.points[animal].tolist(), sizes[animal].tolist()
        spread = max(2.2, 0.11 * (width * height) ** 0.5)
        blot = np.outer(*(np.exp(-0.5 * ((_CELLS - centre) / spread) ** 2) for centre in (y, x)))
        false_cost *= (1 - blot) ** 4
        if not (0 <= x < VIEW_PX and 0 <= y < VIEW_PX) or lengths[animal] < (10 if view.level else 3):
            continue
        row, column = int(y // STRIDE), int(x // STRIDE)
        if lengths[animal] <= 1.25 * LONGEST_PX:
            peaks[row, column], false_cost[row, column] = 1, 0
        rows, columns = np.nonzero(blot > 0.3 * blot[row, column])
        centre_x, centre_y = (view.boxes[animal, :2] + view.boxes[animal, 2:]) / 2
        box_weight[rows, columns] = blot[rows, columns] / blot[rows, columns].sum()
        box[0, rows, columns] = (centre_x - _CELLS[columns]) / width
        box[1, rows, columns] = (centre_y - _CELLS[rows]) / height
        box[2:, rows, columns] = np.log(sizes[animal, :, None] / STRIDE)
    return targets


def finder_losses(maps: Tensor, targets: Tensor) -> dict[str, Tensor]:
    """CenterNet's focal loss on the peaks, and L1 on the boxes around them."""
    logits, (peaks, false_cost, box_weight) = maps[:, 0], targets[:, :3].unbind(1)
    heat = logits.sigmoid()
    missed = peaks * (1 - heat) ** 2 * functional.softplus(-logits)
    false = false_cost * heat**2 * functional.softplus(logits)
    off = (maps[:, 1:] - targets[:, 3:]).abs().sum(1)
    animals = peaks.sum() + len(maps)
    return {"peak_loss": (missed + false).sum() / animals, "box_loss": (box_weight * off).sum() / animals}


def outliner_lessons(rng: np.random.Generator, view: View, maps: NDArray[np.float32]) -> Iterator[Lesson]:
    """Crops at the finder's own proposals, right and wrong, and at true boxes that were shaken."""
    found = geometry.propose(maps, 0.12)
    candidates = np.r_[found[np.argsort(-found[CONFIDENCE])[:40]], _shaken(rng, view)]
    central = (np.abs(candidates[:, :2] - VIEW_PX / 2) < VIEW_PX / 2 - 8).all(axis=1)
    candidates = candidates[central & geometry.within_reach(candidates[BOX], view.level)]
    if not len(candidates):
        return
    overlaps = np.c_[geometry.box_iou(candidates[BOX][:, None], view.boxes), np.zeros(len(candidates))]
    animals, fits = overlaps.argmax(axis=1), overlaps.max(axis=1)
    odds = np.where(fits < 0.3, 2.5 * candidates[CONFIDENCE] ** 0.5, 1)
    count = min(len(candidates), _CROPS_PER_VIEW[min(view.level, len(_CROPS_PER_VIEW) - 1)])
    for index in rng.choice(len(candidates), count, replace=False, p=odds / odds.sum()):
        proposal, fit = candidates[[index]] * 2**view.level, fits[index]
        corners, sides = geometry.squares(proposal[BOX])
        size = int(geometry.crop_sizes(sides)[0])
        frame = geometry.crop_frame(corners[0], sides[0], size) / 2**view.level
        mask = view.mask(animals[index], frame, size) if fit > 0.25 else None
        parts = (
            view.crop(frame, size),
            geometry.prompts(proposal, corners, sides, size)[0],
            np.zeros((size, size), np.uint8) if mask is None else mask,
            np.float32(mask is not None),
            np.float32(np.clip((fit - 0.15) / 0.25, 0, 1)),
            np.float32(1 if view.source.complete or fit > 0.05 else _UNMARKED_WEIGHT),
        )
        yield Lesson(*map(torch.as_tensor, parts))


def outliner_losses(masks: Tensor, verdicts: Tensor, batch: Lesson) -> dict[str, Tensor]:
    entropy = functional.binary_cross_entropy_with_logits
    logits, truth = masks.flatten(1), batch.mask.flatten(1) / 255
    soft, hard = logits.sigmoid(), logits > 0
    dice = 1 - (2 * (soft * truth).sum(1) + 1) / (soft.sum(1) + truth.sum(1) + 1)
    shared = (hard * truth).sum(1)
    iou = shared / (hard.sum(1) + truth.sum(1) - shared + 1)
    share = batch.outlined / (batch.outlined.sum() + 1)
    return {
        "mask_loss": (share * (2 * dice + 4 * entropy(logits, truth, reduction="none").mean(1))).sum(),
        "animal_loss": entropy(verdicts[:, 0], batch.animal, batch.weight),
        "quality_loss": (share * entropy(verdicts[:, 1], iou, reduction="none")).sum(),
    }


def _shaken(rng: np.random.Generator, view: View) -> Proposals:
    some = rng.random(len(view.boxes)) < 0.4
    boxes, points = view.boxes[some], view.points[some]
    sizes = boxes[:, 2:] - boxes[:, :2]
    centres = boxes[:, :2] + sizes * rng.normal(0.5, 0.07, sizes.shape)
    points = points + sizes * rng.normal(0, 0.04, sizes.shape) + rng.uniform(-2, 2, sizes.shape)
    sizes = sizes * rng.lognormal(0, 0.13, sizes.shape)
    return np.c_[points, centres - sizes / 2, centres + sizes / 2, np.ones(len(boxes))]
