import numpy as np

from tests.benchmark.studies import tray
from traplake.models.box_masks import masks_for_boxes
from traplake.vision import scores
from traplake.vision.detections import Detections


class DarkInBox:
    """Stands in for SAM, and keeps how many boxes each sheet had."""

    def __init__(self):
        self.sheets = []

    def __call__(self, sheet, boxes):
        self.sheets.append(len(boxes))
        frames = Detections.from_boxes(sheet.shape[1::-1], np.add(boxes, [-3, -3, 3, 3]))
        return Detections.from_masks(
            [(frames[at].labels() > 0) & (sheet[..., 1] < 148) for at in range(len(boxes))]
        )


def test_masks_come_back_from_the_sheets_to_their_own_boxes():
    pixels, small = tray("A1")
    photo = np.pad(pixels, ((0, 400), (0, 400), (0, 0)), constant_values=245)
    photo[200:, 250:] = photo[:100, 500:] = 20
    size = photo.shape[1::-1]
    large = Detections.from_boxes(size, [[250, 200, 600, 560], [500, 0, 600, 100]])
    truth = Detections.concatenate(size, [large, small.moved(0, 0, size)])
    found = masks_for_boxes(photo, truth.boxes, segment := DarkInBox())
    assert segment.sheets == [len(small), 1, 1]
    assert scores.match(truth, found, ious=[0.9]).truth[0, 0].tolist() == list(range(len(truth)))


def test_a_box_outside_the_photo_or_without_area_gets_an_empty_mask():
    boxes = np.array([[300.0, 300, 320, 320], [5, 5, 5, 5], [-40, -40, -20, -20]])
    assert masks_for_boxes(tray("A1")[0], boxes, DarkInBox()).areas.tolist() == [0, 0, 0]
