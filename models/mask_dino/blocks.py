"""Layers of both the encoder and the decoder. Boxes are (centre x, centre y, width, height), from 0 to 1."""

import math

import torch
from pydantic import NonNegativeFloat, NonNegativeInt
from torch import Tensor, nn
from transformers.models.mask2former.modeling_mask2former import (
    Mask2FormerPixelDecoderEncoderMultiscaleDeformableAttention,
)

from traplake.models.supervised.queries import Transformer

LEVELS = 4
POINTS = 4
Shapes = list[tuple[int, int]]


class Size(Transformer):
    """The [network] of a recipe."""

    box_weight: NonNegativeFloat
    giou_weight: NonNegativeFloat
    denoising_queries: NonNegativeInt
    boxes_from_masks: bool


class DeformableAttention(Mask2FormerPixelDecoderEncoderMultiscaleDeformableAttention):
    """Each query reads a few points of each level, near its own point or box."""

    def __init__(self, size: Size) -> None:
        super().__init__(size.width, size.heads, LEVELS, POINTS)
        for layer in (self.sampling_offsets, self.attention_weights):
            nn.init.zeros_(layer.weight)
        for layer in (self.value_proj, self.output_proj):
            nn.init.xavier_uniform_(layer.weight)
        for layer in (self.attention_weights, self.value_proj, self.output_proj):
            nn.init.zeros_(layer.bias)
        # Each head starts out looking along a ray of its own, one cell further with each point.
        angles = torch.arange(size.heads) * 2 * math.pi / size.heads
        rays = torch.stack([angles.cos(), angles.sin()], 1)
        rays = rays / rays.abs().amax(1, keepdim=True)
        offsets = rays[:, None, None] * torch.arange(1, POINTS + 1)[:, None]
        self.sampling_offsets.bias = nn.Parameter(offsets.repeat(1, LEVELS, 1, 1).flatten())

    def read(self, queries: Tensor, places: Tensor, cells: Tensor, shapes: Shapes) -> Tensor:
        places = places[:, :, None].expand(len(queries), -1, LEVELS, -1)
        return self(
            queries, encoder_hidden_states=cells, reference_points=places, spatial_shapes_list=shapes
        )[0]


class Perceptron(nn.Module):
    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(map(nn.Linear, widths[:-1], widths[1:]))

    def forward(self, values: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            values = layer(values).relu()
        return last(values)


def flattened(levels: list[Tensor]) -> tuple[Tensor, Shapes]:
    """Feature maps as one row of cells: batch × cells × channels."""
    cells = torch.cat([level.flatten(2).transpose(1, 2) for level in levels], 1)
    return cells, [(level.shape[2], level.shape[3]) for level in levels]


def cell_centres(height: int, width: int, device: torch.device) -> Tensor:
    """Rows of (x, y), in reading order."""
    y, x = ((torch.arange(side, device=device) + 0.5) / side for side in (height, width))
    return torch.cartesian_prod(y, x).flip(1)


def mask_extents(masks: Tensor) -> Tensor:
    """The first and last filled column and row of each boolean mask, as (x0, y0, x1, y1).

    An empty mask starts past its end. torchvision's version refuses one.
    """
    firsts, lasts = [], []
    for filled in (masks.any(-2), masks.any(-1)):
        places = torch.arange(filled.shape[-1], device=masks.device, dtype=torch.float32)
        firsts.append(torch.where(filled, places, 1e8).amin(-1))
        lasts.append((filled * places).amax(-1))
    return torch.stack(firsts + lasts, -1)
