"""From the ResNet's four stages to four levels of context, and the features that masks are read from."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate
from transformers.models.mask2former.modeling_mask2former import Mask2FormerSinePositionEmbedding

from traplake.models.mask_dino.blocks import (
    LEVELS,
    DeformableAttention,
    Shapes,
    Size,
    cell_centres,
    flattened,
)


class EncoderLayer(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.self_attn = DeformableAttention(size)
        self.linear1 = nn.Linear(size.width, size.encoder_feedforward)
        self.linear2 = nn.Linear(size.encoder_feedforward, size.width)
        self.norm1, self.norm2 = nn.LayerNorm(size.width), nn.LayerNorm(size.width)

    def forward(self, cells: Tensor, positions: Tensor, centres: Tensor, shapes: Shapes) -> Tensor:
        cells = self.norm1(cells + self.self_attn.read(cells + positions, centres, cells, shapes))
        return self.norm2(cells + self.linear2(self.linear1(cells).relu()))


class Encoder(nn.Module):
    def __init__(self, size: Size, channels: list[int]) -> None:
        super().__init__()

        def convolution(inputs: int, side: int, stride: int = 1, bias: bool = True) -> nn.Sequential:
            layer = nn.Conv2d(inputs, size.width, side, stride, side // 2, bias=bias)
            return nn.Sequential(layer, nn.GroupNorm(32, size.width))

        self.input_proj = nn.ModuleList(convolution(inputs, 1) for inputs in channels[1:])
        self.input_proj.append(convolution(channels[-1], 3, stride=2))
        self.position = Mask2FormerSinePositionEmbedding(size.width // 2, normalize=True)
        self.level_embed = nn.Parameter(torch.randn(LEVELS, size.width))
        self.layers = nn.ModuleList(EncoderLayer(size) for _ in range(size.encoder_layers))
        self.adapter_1 = convolution(channels[0], 1, bias=False)
        self.layer_1 = convolution(size.width, 3, bias=False)
        self.mask_features = nn.Conv2d(size.width, size.width, 1)

    def forward(self, stages: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        """The levels, from stride 8 to 64, and the mask features at stride 4."""
        finest, *coarser = stages
        levels = [layer(stage) for layer, stage in zip(self.input_proj, [*coarser, coarser[-1]], strict=True)]
        cells, shapes = flattened(levels)
        waves = [self.position(level[:1].shape, level.device, level.dtype) for level in levels]
        positions, _ = flattened(
            [wave + code[:, None, None] for wave, code in zip(waves, self.level_embed, strict=True)]
        )
        centres = torch.cat([cell_centres(*shape, cells.device) for shape in shapes])[None]
        for layer in self.layers:
            cells = layer(cells, positions, centres, shapes)
        parts = cells.split([height * width for height, width in shapes], 1)
        levels = [part.transpose(1, 2).unflatten(2, shape) for part, shape in zip(parts, shapes, strict=True)]
        merged = self.adapter_1(finest) + interpolate(levels[0], finest.shape[2:], mode="bilinear")
        return levels, self.mask_features(self.layer_1(merged).relu())
