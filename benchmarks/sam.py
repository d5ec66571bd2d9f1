"""Real SAM 2.1 tiny, given the true boxes of sticky-masks' validation photos.

python -m benchmarks.sam   (needs the environment of environment.yml)
"""

import time

import numpy as np

from benchmarks.common import data_folder, print_table
from tests.benchmark.views import tile_predictions
from traplake.models.box_masks import SHEET_SIDE, masks_for_boxes
from traplake.models.sam import NATIVE_SIDE, Sam
from traplake.models.sliced import Sliced
from traplake.sources.coco import read_coco
from traplake.sources.coco_masks import masks_of
from traplake.sources.photos import read_photo
from traplake.vision import scores
from traplake.vision.detections import Detections
from traplake.vision.tiles import tile_grid

WEIGHTS = "facebook/sam2.1-hiera-tiny"


def by_tiles(pixels, truth, sam):
    """As the zero-shot models call it, with the box of each animal's part in a tile."""
    boxes = (seen.bounds.astype(float) for _, seen in tile_predictions(truth))
    return Sliced(lambda tile: sam(tile, next(boxes)))(pixels)


def by_sheets(pixels, truth, sam):
    return masks_for_boxes(pixels, truth.boxes, sam)


def filled(pixels, truth, sam):
    return Detections.from_boxes(truth.size, truth.boxes)


def measure(method, side, photos):
    sam, encoded = Sam(WEIGHTS, side, bfloat16=True), []
    sam.network.vision_encoder.register_forward_hook(lambda *_: encoded.append(1))
    start = time.process_time()
    found = [method(pixels, truth, sam) for pixels, truth in photos]
    seconds = time.process_time() - start
    summary = scores.summary(
        [scores.match(truth, masks) for (_, truth), masks in zip(photos, found, strict=True)]
    )
    area = sum(masks.areas.sum() for masks in found) / sum(truth.areas.sum() for _, truth in photos)
    return [*(100 * summary[key] for key in ("ap", "ap50", "ap75")), float(area), len(encoded), seconds]


if __name__ == "__main__":
    folder = data_folder() / "sticky-masks"
    coco = read_coco(str(folder / "val.json"))
    photos = [
        (read_photo(str(folder / "images" / image.file_name)), masks_of(coco, image)) for image in coco.images
    ]
    counts = [len(seen) for _, truth in photos for _, seen in tile_predictions(truth)]
    tiles = sum(len(tile_grid(*truth.size)) for _, truth in photos)
    print(f"{tiles} tiles, {np.count_nonzero(counts)} of them with boxes, {sum(counts)} boxes in all.\n")
    rows = [
        ["Tiles seen at 1024 px, as in the zero-shot models", *measure(by_tiles, NATIVE_SIDE, photos)],
        ["Packed cut-outs, as in `traplake outline`", *measure(by_sheets, SHEET_SIDE, photos)],
        ["The filled boxes, without SAM", *measure(filled, SHEET_SIDE, photos)],
    ]
    print_table(["Masks", "AP", "AP50", "AP75", "Area over true area", "Tiles encoded", "CPU seconds"], rows)
