"""Mask2Former (Cheng et al. 2022), as implemented in transformers, on timm's ResNet."""

import re
from functools import partial

from traplake.models.supervised import ZOO, imports_of

with imports_of("mask2former", ZOO):
    import torch
    from torch import Tensor, nn
    from transformers import Mask2FormerForUniversalSegmentation, TimmBackboneConfig

    from traplake.models.supervised import predictor, training
    from traplake.models.supervised.checkpoints import Tensors
    from traplake.models.supervised.network import MASSID45_RECORD, Network, Renames, renamed
    from traplake.models.supervised.queries import Transformer, scored_masks, summed
    from traplake.models.supervised.recipe import Recipe
    from traplake.models.supervised.resnet import FROM_DETECTRON

_RELEASED: Renames = [
    *FROM_DETECTRON,
    (r"^sem_seg_head\.", ""),
    (r"^pixel_decoder\.transformer\.", "pixel_decoder."),
    (r"^pixel_decoder\.input_proj\.", "pixel_decoder.input_projections."),
    (r"^pixel_decoder\.mask_features\.", "pixel_decoder.mask_projection."),
    (r"\.(adapter_1|layer_1)\.weight", r".\1.0.weight"),
    (r"\.(adapter_1|layer_1)\.norm\.", r".\1.1."),
    (r"\.norm1\.", ".self_attn_layer_norm."),
    (r"\.norm2\.", ".final_layer_norm."),
    (r"\.linear(\d)\.", r".fc\1."),
    (r"(_(self|cross)_attention_layers\.\d+)\.norm\.", r"\1.\2_attn_layer_norm."),
    (r"(_ffn_layers\.\d+)\.norm\.", r"\1.final_layer_norm."),
    (r"\.multihead_attn\.", ".cross_attn."),
    (r"\.transformer_\w+_layers\.", ".decoder.layers."),
    (r"\.decoder_norm\.", ".decoder.layernorm."),
    (r"\.mask_embed\.layers\.(\d)\.", r".decoder.mask_predictor.mask_embedder.\1.0."),
    (r"\.query_embed\.", ".queries_embedder."),
    (r"\.(query_feat|static_query)\.", ".queries_features."),  # The COCO weights use the second name.
    (r"^predictor\.class_embed\.", "class_predictor."),
    (r"^predictor\.", "model.transformer_module."),
    (r"^pixel_decoder\.", "model.pixel_level_module.decoder."),
    (r"^backbone\.", "model.pixel_level_module.encoder._backbone."),
    (r"^", "segmenter."),
]


class Mask2Former(Network):
    name = "mask2former"
    download = f"{MASSID45_RECORD} and unpack model_final_mask2former.pth, or train it"
    class_keys = r"class_predictor|empty_weight"

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        size = Transformer.of(recipe.network)
        backbone = TimmBackboneConfig(backbone=size.resnet, out_indices=[1, 2, 3, 4])
        config = size.config(backbone_config=backbone, backbones_supported=[backbone.model_type])
        self.segmenter = Mask2FormerForUniversalSegmentation(config)

    @property
    def resnet(self) -> nn.Module:
        return self.segmenter.model.pixel_level_module.encoder._backbone

    def losses(self, images: Tensor, masks: list[Tensor]) -> dict[str, Tensor]:
        found = self.segmenter(images, output_auxiliary_logits=True)
        losses = self.segmenter.get_loss_dict(
            found.masks_queries_logits,
            found.class_queries_logits,
            [stack.float() for stack in masks],
            [torch.zeros(len(stack), dtype=torch.long, device=images.device) for stack in masks],
            found.auxiliary_logits,
        )
        return summed((re.sub(r"_\d+$", "", name), loss) for name, loss in losses.items())

    def predict(self, image: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
        found = self.segmenter(image)
        chances = found.class_queries_logits[0].softmax(-1)[:, 0]
        return scored_masks(chances, found.masks_queries_logits[0], height, width, self.recipe.output)

    def from_released(self, released: Tensors) -> Tensors:
        tensors = renamed(released, _RELEASED)
        for key in [key for key in tensors if ".self_attn.in_proj_" in key]:
            for role, third in zip("qkv", tensors.pop(key).chunk(3), strict=False):
                tensors[key.replace("in_proj_", f"{role}_proj.")] = third
        return tensors


load_predictor = partial(predictor.load_predictor, Mask2Former)
train = partial(training.train, Mask2Former)
