"""What the two transformers share: each of a fixed number of queries proposes one mask."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal, Self

import torch
from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt, ValidationError
from torch import Tensor
from torch.nn.functional import interpolate
from transformers import Mask2FormerConfig

from traplake.errors import DataError
from traplake.models.supervised.recipe import Output, faults_in


class Transformer(BaseModel):
    """The [network] of a recipe."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    resnet: str = Field(pattern=r"^resnet(18|34|50|101|152)$")
    width: int = Field(gt=0, multiple_of=32)
    heads: Literal[1, 2, 4, 8, 16, 32]
    encoder_layers: PositiveInt
    encoder_feedforward: PositiveInt
    decoder_layers: PositiveInt
    decoder_feedforward: PositiveInt
    queries: PositiveInt
    loss_points: PositiveInt
    class_weight: NonNegativeFloat
    mask_weight: NonNegativeFloat
    dice_weight: NonNegativeFloat

    @classmethod
    def of(cls, network: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(network)
        except ValidationError as error:
            raise DataError(f"The recipe's [network] is not valid: {faults_in(error)}.") from error

    def config(self, **more: Any) -> Mask2FormerConfig:
        return Mask2FormerConfig(
            num_labels=1,
            feature_size=self.width,
            mask_feature_size=self.width,
            hidden_dim=self.width,
            num_attention_heads=self.heads,
            encoder_layers=self.encoder_layers,
            encoder_feedforward_dim=self.encoder_feedforward,
            decoder_layers=self.decoder_layers + 1,  # It counts the queries' own prediction as a layer.
            dim_feedforward=self.decoder_feedforward,
            num_queries=self.queries,
            train_num_points=self.loss_points,
            class_weight=self.class_weight,
            mask_weight=self.mask_weight,
            dice_weight=self.dice_weight,
            **more,
        )


def scored_masks(
    chances: Tensor, logits: Tensor, height: int, width: int, output: Output
) -> tuple[Tensor, Tensor]:
    """The likeliest queries' masks at this size, each scored by its chance times its mean probability."""
    chances, best = chances.topk(min(output.max_masks, len(chances)))
    likely = chances >= output.min_score
    logits = interpolate(logits[best[likely], None], (height, width), mode="bilinear")[:, 0]
    masks = logits > 0
    certainty = logits.sigmoid_().mul_(masks).sum((1, 2)) / masks.sum((1, 2)).clamp(min=1)
    return chances[likely] * certainty, masks


def summed(losses: Iterable[tuple[str, Tensor]]) -> dict[str, Tensor]:
    """Each kind of loss over all the layers that it supervises."""
    kinds = defaultdict(list)
    for name, loss in losses:
        kinds[name].append(loss)
    return {name: torch.stack(parts).sum() for name, parts in kinds.items()}
