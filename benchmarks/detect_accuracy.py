"""traynet at its own threshold, on photos and cut-outs that it has not learnt from.

python -m benchmarks.detect_accuracy [WEIGHTS]
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks import train_data
from benchmarks.common import data_folder, print_table
from traplake.models.traynet.detector import TrayNet
from traplake.simulate.trays import Tray
from traplake.simulate.trays_scene import Scene
from traplake.simulate.trays_sprites import ORDERS, draw_animal
from traplake.vision import scores

COLUMNS = {
    "ap": "AP",
    "ap50": "AP50",
    "f1": "F1 (boxes, IoU 0.25)",
    "true_count": "True",
    "predicted_count": "Counted",
    "recall_tiny": "Recall, tiny",
    "recall_small": "small",
    "recall_large": "large",
}


def measure(detector: TrayNet, photos: Iterable[Tray]) -> dict[str, float | None]:
    shapes, boxes = [], []
    for photo in photos:
        found = detector(photo.pixels)
        shapes.append(scores.match(photo.animals, found, scores.kind_of([photo.animals])))
        boxes.append(scores.match(photo.animals, found, "box", [0.25]))
    percent = {name: 100 * value for name, value in scores.summary(shapes).items() if value is not None}
    return (
        percent | scores.at_threshold(boxes, detector.threshold) | {"best_f1": scores.curve(boxes).f1.max()}
    )


def val_json() -> list[Tray]:
    return [photo for _, photo in train_data.read_set(data_folder() / "sticky-masks" / "val.json")]


def one_length(length_px: int) -> Tray:
    """200 drawn animals of one body length, apart, on a clean tray."""
    rng = np.random.default_rng(length_px)
    scene = Scene(rng, 1200, 1200, floor=(229, 231, 232))
    for order in rng.choice(ORDERS, 200):
        scene.add_animal(draw_animal(rng, order, length_px))
    return Tray(scene.photograph((1, 1, 1), 0.05, 0.7, 2), scene.masks())


def main() -> None:
    detector, data = TrayNet(*map(Path, sys.argv[1:])), data_folder()
    sets = {
        "`sticky-masks/val.json`, real": val_json(),
        "8 held-back phone photos, real (box AP)": train_data.phone_cards(data, None, held_back=True),
        "Trays of held-back cut-outs, with debris": train_data.plain_trays(
            train_data.cutouts(data, held_back=True), range(2000, 2005)
        ),
        "Drawn trays as in the demo, with debris": train_data.drawn_trays(2000, 4),
    }
    measured = {name: measure(detector, photos) for name, photos in sets.items()}
    print(f"Threshold {detector.threshold:.2f}")
    print_table(
        ["Photos", *COLUMNS.values()], [[name, *map(row.get, COLUMNS)] for name, row in measured.items()]
    )
    lengths = (4, 8, 16, 32)
    recalls = [measure(detector, [one_length(length)])["recall"] for length in lengths]
    print_table(["Body length, px", *map(str, lengths)], [["Recall", *recalls]])


if __name__ == "__main__":
    main()
