"""Mask R-CNN (He et al. 2017), on Detectron2."""

from functools import partial

from traplake.models.supervised import DETECTRON2, imports_of

with imports_of("mask-rcnn", DETECTRON2):
    from traplake.models.supervised import predictor, training
    from traplake.models.supervised.checkpoints import Tensors
    from traplake.models.supervised.network import MASSID45_RECORD
    from traplake.models.supervised.rcnn import Rcnn
    from traplake.models.supervised.recipe import Recipe


class MaskRcnn(Rcnn):
    name = "mask-rcnn"
    download = f"{MASSID45_RECORD} and unpack model_final_mask_rcnn.pth, or train it"

    @classmethod
    def released_recipe(cls, recipe: Recipe, released: Tensors) -> Recipe:
        # The authors' configuration leaves COCO's 80 classes in place, but their data has one. Either loads.
        if (scores := released.get("roi_heads.box_predictor.cls_score.bias")) is None:
            return recipe
        return recipe.model_copy(
            update={"network": recipe.network | {"ROI_HEADS.NUM_CLASSES": len(scores) - 1}}
        )


load_predictor = partial(predictor.load_predictor, MaskRcnn)
train = partial(training.train, MaskRcnn)
