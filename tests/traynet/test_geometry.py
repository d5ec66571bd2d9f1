import numpy as np
import pytest

from traplake.models.training_trial import counting_threshold
from traplake.models.traynet import geometry
from traplake.models.traynet.repeats import distinct_masks, distinct_proposals, unexplained
from traplake.vision import scores
from traplake.vision.detections import Detections


@pytest.mark.parametrize("side", [48, 96, 200])
def test_a_crop_shows_the_same_place_from_every_level(side):
    photo = np.zeros((400, 400, 3), np.uint8)
    photo[160:176, 120:144] = 255
    crop = geometry.sample(geometry.pyramid(photo), geometry.crop_frame(np.array([100, 140]), side, 48), 48)
    weights, centres = crop[..., 0] / crop[..., 0].sum(), (np.arange(48) + 0.5) * side / 48
    assert (100 + weights.sum(0) @ centres, 140 + weights.sum(1) @ centres) == pytest.approx(
        (132, 168), abs=0.2
    )


def test_boxes_that_cross_stay_and_a_repeat_goes():
    boxes = [(0, 0, 40, 20), (1, 0, 41, 20), (10, -10, 30, 30)]
    proposals = np.c_[np.zeros((3, 2)), boxes, (0.5, 0.9, 0.4)]
    assert distinct_proposals(proposals)[:, 6].tolist() == [0.9, 0.4]


def test_a_mask_that_joins_two_better_ones_goes():
    boxes = [(0, 0, 20, 10), (0, 0, 10, 10), (10, 0, 20, 10), (16, 0, 30, 10)]
    masks = Detections.from_boxes((50, 50), boxes, (0.6, 0.9, 0.8, 0.5))
    assert distinct_masks(masks).scores.tolist() == [0.9, 0.8, 0.5]


def test_a_fragment_does_not_explain_the_whole_animal():
    fragment = Detections.from_boxes((99, 99), [(40, 40, 50, 50)])
    proposals = np.array([(45, 45, 41, 41, 52, 52, 0.2), (45, 45, 10, 10, 80, 80, 0.3)])
    assert unexplained(proposals, fragment)[:, 6].tolist() == [0.3]


def test_the_threshold_falls_between_the_animals_and_the_rest():
    boxes = [(10 * at, 0, 10 * at + 5, 5) for at in range(6)]
    found = Detections.from_boxes((60, 5), boxes, (0.9, 0.9, 0.8, 0.7, 0.3, 0.1))
    assert counting_threshold([scores.match(found[:4], found)]) == pytest.approx(0.5)
