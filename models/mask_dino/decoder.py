"""The most promising cells become queries, and each layer refines their boxes and masks.

The order of the levels, the anchors' sizes and the twice-applied norm are as the released weights expect.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from traplake.models.mask_dino.blocks import (
    DeformableAttention,
    Perceptron,
    Shapes,
    Size,
    cell_centres,
    flattened,
    mask_extents,
)

FIRST_ANCHOR = 0.05
PRIOR_CHANCE = 0.01


class Prediction(NamedTuple):
    """Batch × queries × …"""

    logits: Tensor
    boxes: Tensor
    mask_codes: Tensor
    """A query's mask logits are this code's product with the mask features."""

    def part(self, queries: slice) -> "Prediction":
        return Prediction(*(values[:, queries] for values in self))


class DecoderLayer(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.self_attn = nn.MultiheadAttention(size.width, size.heads, batch_first=True)
        self.cross_attn = DeformableAttention(size)
        self.linear1 = nn.Linear(size.width, size.decoder_feedforward)
        self.linear2 = nn.Linear(size.decoder_feedforward, size.width)
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(size.width) for _ in range(3))

    def forward(
        self,
        queries: Tensor,
        positions: Tensor,
        boxes: Tensor,
        cells: Tensor,
        shapes: Shapes,
        hidden: Tensor | None,
    ) -> Tensor:
        placed = queries + positions
        queries = self.norm2(
            queries + self.self_attn(placed, placed, queries, attn_mask=hidden, need_weights=False)[0]
        )
        queries = self.norm1(queries + self.cross_attn.read(queries + positions, boxes, cells, shapes))
        return self.norm3(queries + self.linear2(self.linear1(queries).relu()))


class Decoder(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size, width = size, size.width
        self.enc_output, self.enc_output_norm = nn.Linear(width, width), nn.LayerNorm(width)
        self.label_enc = nn.Embedding(1, width)
        self.ref_point_head = Perceptron(2 * width, width, width)
        self.layers = nn.ModuleList(DecoderLayer(size) for _ in range(size.decoder_layers))
        self.decoder_norm = nn.LayerNorm(width)
        self.class_embed = nn.Linear(width, 1)
        self.mask_embed = Perceptron(width, width, width, width)
        self.box_embed = Perceptron(width, width, width, 4)
        nn.init.constant_(self.class_embed.bias, math.log(PRIOR_CHANCE / (1 - PRIOR_CHANCE)))
        for weight in self.box_embed.layers[-1].parameters():
            nn.init.zeros_(weight)

    def forward(
        self,
        levels: list[Tensor],
        features: Tensor,
        hints: Tensor | None = None,
        hidden: Tensor | None = None,
    ) -> tuple[Prediction, list[Prediction]]:
        """The encoder's proposals, then the prediction before the first layer and after each.

        In training, `hints` are boxes of further queries, put first, and `hidden` says who may not see whom.
        """
        cells, shapes = flattened(levels[::-1])
        queries, proposals = self._propose(cells, shapes)
        queries, boxes = queries.detach(), proposals.boxes.detach()
        if self.size.boxes_from_masks:
            boxes = _boxes_around(mask_logits(proposals.mask_codes.detach(), features.detach()) > 0)
        if hints is not None:
            queries = torch.cat([self.label_enc.weight.expand(*hints.shape[:2], -1), queries], 1)
            boxes = torch.cat([hints, boxes], 1)
        boxes = _unbounded(boxes).sigmoid()
        predictions = [self._predict(queries, boxes)]
        for layer in self.layers:
            fixed = boxes.detach()
            positions = self.ref_point_head(box_waves(fixed, self.size.width // 2))
            queries = layer(queries, positions, fixed, cells, shapes, hidden)
            normed = self.decoder_norm(queries)
            # The reported box passes its gradient to the layer before as well; the next layer's box does not.
            predictions.append(self._predict(normed, (_unbounded(boxes) + self.box_embed(normed)).sigmoid()))
            boxes = (_unbounded(fixed) + self.box_embed(queries)).sigmoid()
        return proposals, predictions

    def _propose(self, cells: Tensor, shapes: Shapes) -> tuple[Tensor, Prediction]:
        anchors = torch.cat(
            [
                nn.functional.pad(cell_centres(*shape, cells.device), (0, 2), value=FIRST_ANCHOR * 2**level)
                for level, shape in enumerate(shapes)
            ]
        )
        inside = ((anchors > 0.01) & (anchors < 0.99)).all(1, keepdim=True)
        cells = self.enc_output_norm(self.enc_output(cells * inside))
        best = self.class_embed(cells)[..., 0].topk(min(self.size.queries, cells.shape[1])).indices
        queries = cells.take_along_dim(best[..., None], 1)
        boxes = torch.where(inside, anchors.logit(), math.inf)[best] + self.box_embed(queries)
        return queries, self._predict(queries, boxes.sigmoid())

    def _predict(self, queries: Tensor, boxes: Tensor) -> Prediction:
        queries = self.decoder_norm(queries)
        return Prediction(self.class_embed(queries)[..., 0], boxes, self.mask_embed(queries))


def mask_logits(codes: Tensor, features: Tensor) -> Tensor:
    return torch.einsum("...qc,...chw->...qhw", codes, features)


def box_waves(boxes: Tensor, length: int) -> Tensor:
    """Sines and cosines by turns, `length` of them for each of y, x, width and height."""
    periods = 10_000 ** (torch.arange(0, length, 2, device=boxes.device) / length)
    angles = 2 * math.pi * boxes[..., [1, 0, 2, 3], None] / periods
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(-3)


def _boxes_around(masks: Tensor) -> Tensor:
    height, width = masks.shape[-2:]
    scale = torch.tensor([width, height] * 2, device=masks.device)
    return box_convert(mask_extents(masks), "xyxy", "cxcywh") / scale


def _unbounded(boxes: Tensor) -> Tensor:
    return boxes.logit(eps=1e-5)
