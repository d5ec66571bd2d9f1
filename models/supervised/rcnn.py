"""Detectron2's R-CNN with a feature pyramid. A recipe's [network] holds the keys of its MODEL settings."""

import warnings
from importlib.resources import files

import torch
from detectron2.config import get_cfg
from detectron2.modeling import GeneralizedRCNN
from detectron2.structures import BitMasks, Instances
from detectron2.utils.events import EventStorage
from torch import Tensor, nn

from traplake.errors import DataError
from traplake.models.supervised.checkpoints import Tensors
from traplake.models.supervised.network import Network, renamed
from traplake.models.supervised.recipe import Recipe
from traplake.models.supervised.resnet import TO_DETECTRON

ANIMAL = 0
# Importing detectron2.model_zoo would need pkg_resources, which setuptools has dropped.
CONFIGS = files("detectron2") / "model_zoo" / "configs"
warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release")  # Detectron2's own call.


class Rcnn(Network):
    class_keys = r"box_predictor|mask_head\.predictor"
    convolutional = True

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        config = get_cfg()
        config.merge_from_other_cfg(config.load_cfg((CONFIGS / "Base-RCNN-FPN.yaml").read_text("utf-8")))
        config.MODEL.MASK_ON = True
        config.MODEL.BACKBONE.FREEZE_AT = 0
        config.MODEL.PIXEL_MEAN, config.MODEL.PIXEL_STD = [0.0] * 3, [1.0] * 3
        config.MODEL.ROI_HEADS.SCORE_THRESH_TEST = recipe.output.min_score
        config.TEST.DETECTIONS_PER_IMAGE = recipe.output.max_masks
        try:
            for key, value in recipe.network.items():
                config.merge_from_list([f"MODEL.{key}", value])
            self.rcnn = GeneralizedRCNN(config)
        except (AssertionError, KeyError, ValueError) as error:
            raise DataError(
                f"Detectron2 refuses the [network] of this {self.name} recipe: {error}"
            ) from error

    @property
    def resnet(self) -> nn.Module:
        return self.rcnn.backbone.bottom_up

    def heavy_parts(self) -> list[nn.Module]:
        heads = self.rcnn.roi_heads
        return [self.rcnn.backbone, self.rcnn.proposal_generator.rpn_head, heads.box_head, heads.mask_head]

    def losses(self, images: Tensor, masks: list[Tensor]) -> dict[str, Tensor]:
        inputs = []
        for image, stack in zip(images, map(BitMasks, masks), strict=True):
            classes = torch.full((len(stack),), ANIMAL)
            truth = Instances(
                image.shape[1:], gt_masks=stack, gt_boxes=stack.get_bounding_boxes(), gt_classes=classes
            )
            inputs.append({"image": image, "instances": truth})
        with EventStorage():
            return self.rcnn(inputs)

    def predict(self, image: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
        found = self.rcnn([{"image": image[0], "height": height, "width": width}])[0]["instances"]
        found = found[found.pred_classes == ANIMAL]
        return found.scores, found.pred_masks

    def from_released(self, released: Tensors) -> Tensors:
        # Older versions of Detectron2 saved these constants too.
        return renamed(
            released, [(r"^(pixel_mean|pixel_std|.*\.cell_anchors\.\d+)$", ""), (r"^(?=.)", "rcnn.")]
        )

    def from_imagenet(self, tensors: Tensors) -> Tensors:
        return renamed(tensors, TO_DETECTRON)
