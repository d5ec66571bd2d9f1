"""The ResNet, the encoder and the decoder together."""

import timm
from torch import Tensor, nn

from traplake.models.mask_dino import loss
from traplake.models.mask_dino.blocks import Size
from traplake.models.mask_dino.decoder import Decoder, mask_logits
from traplake.models.mask_dino.encoder import Encoder
from traplake.models.supervised.checkpoints import Tensors
from traplake.models.supervised.network import MASSID45_RECORD, Network, Renames, renamed
from traplake.models.supervised.queries import scored_masks, summed
from traplake.models.supervised.recipe import Recipe
from traplake.models.supervised.resnet import FROM_DETECTRON

_RELEASED: Renames = [
    *FROM_DETECTRON,
    # Shared layers are saved once under each of their names, and the class weights go unused.
    (r"^(.*\.bbox_embed\..*|.*\.decoder\.norm\..*|criterion\.empty_weight)$", ""),
    (r"^sem_seg_head\.pixel_decoder\.(transformer\.)?(encoder\.)?", "encoder."),
    (r"^sem_seg_head\.predictor\.(decoder\.)?", "decoder."),
    (r"\._bbox_embed\.", ".box_embed."),
    (r"\.(adapter_1|layer_1)\.weight", r".\1.0.weight"),
    (r"\.(adapter_1|layer_1)\.norm\.", r".\1.1."),
]


class MaskDino(Network):
    name = "mask-dino"
    download = f"{MASSID45_RECORD} and unpack model_final_maskdino.pth, or train it"
    class_keys = r"class_embed|label_enc"

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.size = Size.of(recipe.network)
        self.backbone = timm.create_model(self.size.resnet, features_only=True, out_indices=(1, 2, 3, 4))
        self.encoder = Encoder(self.size, self.backbone.feature_info.channels())
        self.decoder = Decoder(self.size)

    @property
    def resnet(self) -> nn.Module:
        return self.backbone

    def losses(self, images: Tensor, masks: list[Tensor]) -> dict[str, Tensor]:
        truth = loss.Truth.of(masks)
        levels, features = self.encoder(self.backbone(images))
        queries = min(self.size.queries, sum(level[0, 0].numel() for level in levels))
        noisy = loss.Denoising.of(truth, self.size.denoising_queries, queries)
        proposals, layers = self.decoder(levels, features, *((noisy.boxes, noisy.hidden) if noisy else ()))
        ordinary = [proposals, *(layer.part(slice(-queries, None)) for layer in layers)]
        paired = [(found, loss.match(found, features, truth, self.size)) for found in ordinary]
        if noisy:
            paired += [(layer.part(slice(-queries)), noisy.pairs) for layer in layers]
        return summed(
            term for found, pairs in paired for term in loss.losses(found, features, truth, pairs, self.size)
        )

    def predict(self, image: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
        levels, features = self.encoder(self.backbone(image))
        found = self.decoder(levels, features)[1][-1]
        logits = mask_logits(found.mask_codes, features)[0]
        return scored_masks(found.logits[0].sigmoid(), logits, height, width, self.recipe.output)

    def from_released(self, released: Tensors) -> Tensors:
        return renamed(released, _RELEASED)
