"""SAHI 0.11.18's sliced prediction and scoring, called as MassID45's authors call them."""

import numpy as np
from sahi.models.base import DetectionModel
from sahi.predict import get_sliced_prediction
from sahi.prediction import ObjectPrediction
from sahi.utils.cv import get_coco_segmentation_from_bool_mask


def objects_of(found, shift, full_shape):
    """As the authors' Detectron2 wrapper makes them: masks that give no polygon are skipped."""
    objects = []
    for at in np.flatnonzero(found.scores >= 0.25):
        if rings := get_coco_segmentation_from_bool_mask(found[at].labels()):
            where = {"shift_amount": shift, "full_shape": full_shape}
            objects.append(
                ObjectPrediction(category_id=1, segmentation=rings, score=float(found.scores[at]), **where)
            )
    return objects


class Replay(DetectionModel):
    """Gives each tile the prediction that is stored for its corner."""

    def __init__(self, predictions):
        self.by_corner = {tuple(tile[:2].tolist()): found for tile, found in predictions}

    def perform_inference(self, image):
        pass

    def convert_original_predictions(self, shift_amount, full_shape):
        found = self.by_corner[tuple(shift_amount)]
        self._object_prediction_list_per_image = [objects_of(found, shift_amount, full_shape)]


def sliced_results(predictions, size):
    """COCO results for image 1."""
    result = get_sliced_prediction(
        np.zeros((size[1], size[0], 3), np.uint8),
        Replay(predictions),
        *(512, 512, 0.6, 0.6),
        perform_standard_pred=False,
        postprocess_type="GREEDYNMM",
        postprocess_match_metric="IOS",
        postprocess_match_threshold=0.5,
        postprocess_class_agnostic=True,
        verbose=0,
    )
    return result.to_coco_predictions(image_id=1)
