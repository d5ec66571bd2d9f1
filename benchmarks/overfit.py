"""Whether each supervised model can learn a few real tiles by heart, with its CPU recipe.

python -m benchmarks.overfit [MODEL]...    in the environment of environment.yml
"""

import importlib
import shutil
import sys
import time
from collections.abc import Mapping

from benchmarks.common import data_folder, print_table, work_folder
from traplake.models.supervised.batches import MIN_VISIBLE_SHARE
from traplake.models.tile_model import Training
from traplake.sources.coco import read_coco
from traplake.sources.coco_masks import masks_of
from traplake.sources.photos import read_photo
from traplake.vision.detections import Detections, Pixels
from traplake.vision.overlays import jpeg, overlay
from traplake.vision.scores import match, summary
from traplake.vision.tiles import tile_grid

STEPS = {"mask-rcnn": 200, "mask2former": 400, "mask-dino": 500}
TILE_PX = 256
TARGET_AP50 = 0.5


def real_tiles() -> list[tuple[Pixels, Detections]]:
    """The fullest tile of every third training photo."""
    folder = data_folder() / "sticky-masks"
    coco, tiles = read_coco(str(folder / "train.json")), []
    for image in coco.images[::3]:
        pixels, truth = read_photo(str(next(folder.rglob(image.file_name)))), masks_of(coco, image)
        cut = []
        for x0, y0, x1, y1 in tile_grid(*truth.size, TILE_PX, overlap=0):
            inside = truth.moved(-x0, -y0, (TILE_PX, TILE_PX))
            cut.append((pixels[y0:y1, x0:x1], inside[inside.areas >= MIN_VISIBLE_SHARE * truth.areas]))
        tiles.append(max(cut, key=lambda tile: len(tile[1])))
    return tiles


def show_losses(step: int, values: Mapping[str, float]) -> None:
    if step % 50 == 0:
        print(step, *(f"{name} {value:.3g}" for name, value in values.items()), file=sys.stderr)


def overfit(name: str, tiles: list[tuple[Pixels, Detections]]) -> list[object]:
    model = importlib.import_module(f"traplake.models.{name.replace('-', '_')}")
    folder = work_folder("overfit") / name
    shutil.rmtree(folder, ignore_errors=True)
    start = time.process_time()
    trained = model.train(Training(tiles, folder, "cpu", STEPS[name], log=show_losses))
    seconds = round(time.process_time() - start)
    predict = model.load_predictor(str(trained.weights))
    matches = []
    for at, (pixels, truth) in enumerate(tiles):
        found = predict(pixels)
        matches.append(match(truth, found))
        picture = jpeg(overlay(pixels, found[found.scores >= 0.3], truth))
        (folder / f"{at}.jpg").write_bytes(picture)
    scores = summary(matches)
    met = "yes" if (scores["ap50"] or 0) > TARGET_AP50 else "no"
    return [name, STEPS[name], seconds, scores["ap50"], scores["ap"], met]


def main() -> None:
    tiles = real_tiles()
    print(f"{len(tiles)} tiles of {TILE_PX} px with {sum(len(truth) for _, truth in tiles)} insects\n")
    rows = [overfit(name, tiles) for name in sys.argv[1:] or STEPS]
    print_table(["Model", "Steps", "CPU seconds", "Mask AP50", "Mask AP", f"AP50 above {TARGET_AP50}"], rows)


if __name__ == "__main__":
    main()
