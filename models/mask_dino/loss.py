"""Queries are matched one to one with the true animals. Denoising queries start from a true box, shaken."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torchvision.ops import box_convert, generalized_box_iou, generalized_box_iou_loss, sigmoid_focal_loss
from transformers.models.mask2former import modeling_mask2former as mask2former

from traplake.models.mask_dino.blocks import Size, mask_extents
from traplake.models.mask_dino.decoder import Prediction, mask_logits

BOX_NOISE = 0.4
OVERSAMPLING = 3
UNCERTAIN_SHARE = 0.75
Pairs = list[tuple[Tensor, Tensor]]
"""For each image, queries and the animals that they stand for."""


@dataclass(frozen=True)
class Truth:
    masks: list[Tensor]
    boxes: list[Tensor]

    @classmethod
    def of(cls, masks: list[Tensor]) -> Self:
        height, width = masks[0].shape[1:]
        scale, ends = (
            torch.tensor(row, device=masks[0].device) for row in ([width, height] * 2, [0, 0, 1, 1])
        )
        boxes = [box_convert((mask_extents(stack) + ends) / scale, "xyxy", "cxcywh") for stack in masks]
        return cls([stack.float() for stack in masks], boxes)


@dataclass(frozen=True)
class Denoising:
    """As many groups as fit, each with one query for each animal of the fullest image."""

    boxes: Tensor
    hidden: Tensor
    pairs: Pairs

    @classmethod
    def of(cls, truth: Truth, budget: int, queries: int) -> Self | None:
        most = max(map(len, truth.boxes))
        if not 0 < most <= budget:
            return None
        groups = budget // most
        boxes = torch.nn.utils.rnn.pad_sequence(truth.boxes, batch_first=True).repeat(1, groups, 1)
        reach = torch.cat([boxes[..., 2:] / 2, boxes[..., 2:]], -1) * BOX_NOISE
        shaken = (boxes + reach * (2 * torch.rand_like(boxes) - 1)).clamp(0, 1)
        slots = torch.arange(groups * most, device=boxes.device)
        # A query sees its own group and the ordinary queries; the answer must not leak from a group.
        group = torch.cat([slots // most, slots.new_full((queries,), -1)])
        hidden = (group[None] != group[:, None]) & (group[None] >= 0)
        used = [slots[slots % most < len(animals)] for animals in truth.boxes]
        return cls(shaken, hidden, [(chosen, chosen % most) for chosen in used])


@torch.no_grad()
def match(found: Prediction, features: Tensor, truth: Truth, size: Size) -> Pairs:
    pairs = []
    for logits, boxes, codes, plane, masks, true_boxes in zip(
        *found, features, truth.masks, truth.boxes, strict=True
    ):
        cost = logits.new_zeros(len(logits), len(masks))
        if len(masks):
            points = torch.rand(1, size.loss_points, 2, device=logits.device)
            # Sampling and the product with a code are both linear, so the features are sampled only once.
            sampled, wanted = codes @ _at(plane[None], points)[0], _at(masks[None], points)[0]
            as_animal, as_nothing = (sigmoid_focal_loss(logits, torch.full_like(logits, to)) for to in (1, 0))
            cost = (
                size.class_weight * (as_animal - as_nothing)[:, None]
                + size.box_weight * torch.cdist(boxes, true_boxes, p=1)
                - size.giou_weight * generalized_box_iou(_corners(boxes), _corners(true_boxes))
                + size.mask_weight * mask2former.pair_wise_sigmoid_cross_entropy_loss(sampled, wanted)
                + size.dice_weight * mask2former.pair_wise_dice_loss(sampled, wanted)
            )
        if not cost.isfinite().all():
            raise FloatingPointError
        queries, animals = (
            torch.as_tensor(side, device=logits.device) for side in linear_sum_assignment(cost.cpu())
        )
        pairs.append((queries, animals))
    return pairs


def losses(
    found: Prediction, features: Tensor, truth: Truth, pairs: Pairs, size: Size
) -> Iterator[tuple[str, Tensor]]:
    """Weighted, and per animal. Only the masks of paired queries are computed."""
    images = torch.cat([torch.full_like(queries, image) for image, (queries, _) in enumerate(pairs)])
    paired = images, torch.cat([queries for queries, _ in pairs])
    count = max(len(images), 1)
    is_animal = torch.zeros_like(found.logits).index_put_(paired, found.logits.new_ones(()))
    yield (
        "loss_class",
        size.class_weight * sigmoid_focal_loss(found.logits, is_animal, reduction="sum") / count,
    )

    boxes = found.boxes[paired]
    true_boxes = torch.cat([rows[animals] for rows, (_, animals) in zip(truth.boxes, pairs, strict=True)])
    yield "loss_box", size.box_weight * (boxes - true_boxes).abs().sum() / count
    apart = generalized_box_iou_loss(_corners(boxes), _corners(true_boxes), "sum")
    yield "loss_giou", size.giou_weight * apart / count

    codes = found.mask_codes[paired].split([len(queries) for queries, _ in pairs])
    logits = torch.cat(list(map(mask_logits, codes, features)))[:, None]
    masks = torch.cat([stack[animals] for stack, (_, animals) in zip(truth.masks, pairs, strict=True)])[
        :, None
    ]
    points = _uncertain_points(logits.detach(), size.loss_points)
    sampled, wanted = _at(logits, points)[:, 0], _at(masks, points)[:, 0]
    yield "loss_mask", size.mask_weight * mask2former.sigmoid_cross_entropy_loss(sampled, wanted, count)
    yield "loss_dice", size.dice_weight * mask2former.dice_loss(sampled, wanted, count)


def _uncertain_points(logits: Tensor, count: int) -> Tensor:
    """For each mask, mostly those of some random points whose logits are nearest to zero."""
    uncertain = int(UNCERTAIN_SHARE * count)
    drawn = torch.rand(len(logits), OVERSAMPLING * count + count - uncertain, 2, device=logits.device)
    candidates, anywhere = drawn.split([OVERSAMPLING * count, count - uncertain], 1)
    nearest = _at(logits, candidates)[:, 0].abs().topk(uncertain, largest=False, sorted=False).indices
    return torch.cat([candidates.take_along_dim(nearest[..., None], 1), anywhere], 1)


def _at(planes: Tensor, points: Tensor) -> Tensor:
    return mask2former.sample_point(planes, points, align_corners=False)


def _corners(boxes: Tensor) -> Tensor:
    return box_convert(boxes, "cxcywh", "xyxy")
