"""A small annotated study of dark animals on white, and a detector that finds them exactly."""

import cv2
import numpy as np
from PIL import Image

from traplake.assets.benchmark import bring_up_to_date
from traplake.lake.run import open_run
from traplake.study_file import create_study
from traplake.vision.coco_writer import write_coco
from traplake.vision.detections import Detections

SIZE = (200, 160)
SPLITS = {"train": ["A1"], "val": ["B1", "B2"], "test": ["C1", "C2"]}


def tray(name):
    """Animals on a grid, so that none touch, and their masks."""
    rng = np.random.default_rng(list(name.encode()))
    labels = np.zeros(SIZE[::-1], np.int32)
    places = rng.permutation([(x, y) for x in range(25, 200, 50) for y in range(27, 160, 53)])[
        : rng.integers(6, 12)
    ]
    for label, place in enumerate(places.tolist(), 1):
        axes = int(rng.integers(7, 22)), int(rng.integers(4, 8))
        cv2.ellipse(labels, place, axes, rng.uniform(0, 180), 0, 360, label, -1)
    return np.where(labels[..., None], (90, 50, 20), 245).astype(np.uint8), Detections.from_labels(labels)


def dark_things(pixels):
    count, labels = cv2.connectedComponents((pixels[..., 1] < 128).view(np.uint8))
    return Detections.from_labels(labels, [0.9] * (count - 1))


def build(study):
    """Publish the lake without Dagster's `run` job, which is slow and tested elsewhere."""
    with open_run(study) as run:
        bring_up_to_date(run)
    return study


def write_study(folder, splits=SPLITS, **settings):
    (folder / "photos").mkdir(parents=True)
    annotations = []
    for split, names in splits.items():
        for name in names:
            Image.fromarray(tray(name)[0]).save(folder / "photos" / f"{name}.png")
        write_coco(folder / f"{split}.json", [(f"{name}.png", tray(name)[1]) for name in names], scores=False)
        annotations.append({"file": f"{split}.json", **({"split": split} if split else {})})
    inputs = {"images": ["photos"], "annotations": annotations}
    settings["benchmark"] = {"tile_size": 128, **settings.get("benchmark", {})}
    return create_study(folder, {"inputs": inputs, "vision": {"detector": "watershed"}, **settings})
