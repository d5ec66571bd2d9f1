"""SAM's masks for a study's box-only annotations. They are for training: scores and sizes never use them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from traplake.lake.files import write_bytes
from traplake.lake.run import Run
from traplake.lake.store import key_of
from traplake.models import paper_models
from traplake.models.box_masks import SHEET_SIDE, masks_for_boxes
from traplake.progress import track
from traplake.sources.photos import read_photo
from traplake.vision import rle
from traplake.vision.annotated import AnnotatedPhoto
from traplake.vision.detections import Detections

COCO_FILE = "model_labelled.json"
SHAPE = "model"


def outline_boxes(run: Run, photos: Sequence[AnnotatedPhoto]) -> list[AnnotatedPhoto]:
    """Outline the boxes that this SAM has not outlined yet. Returns the photos that have any, with masks."""
    boxed, sam = [photo for photo in photos if len(_boxes(photo))], None
    for photo in track(boxed, "Outlining"):
        if (run.lake.read_json(_file(photo)) or {}).get("sam") != run.settings.benchmark.sam.weights:
            sam = sam or paper_models.load_sam(run.study, side=SHEET_SIDE)
            masks = masks_for_boxes(read_photo(photo.location), photo.animals.boxes[_boxes(photo)], sam)
            content = {"sam": run.settings.benchmark.sam.weights, "masks": rle.encode(masks)}
            run.lake.write_json(_file(photo), content)
    return with_model_labels(run, boxed)


def with_model_labels(run: Run, photos: Sequence[AnnotatedPhoto]) -> list[AnnotatedPhoto]:
    """These photos with SAM's mask, of `shape` "model", on each box that `traplake outline` has seen.

    A box in which SAM found nothing stays filled, with the `shape` "filled".
    """
    return [replace(photo, animals=_outlined(run, photo)) for photo in photos]


def write_labels(run: Run, photos: Sequence[AnnotatedPhoto]) -> Path:
    """The photos' animals as COCO, for other tools. Each says whether its mask is model-labelled."""
    images, annotations = [], list[object]()
    for image_id, photo in enumerate(photos, 1):
        animals, (width, height) = photo.animals, photo.animals.size
        images.append(
            {"id": image_id, "file_name": Path(photo.location).name, "width": width, "height": height}
        )
        for at, (counts, (x0, y0, x1, y1)) in enumerate(
            zip(rle.encode(animals), animals.boxes.tolist(), strict=True)
        ):
            shape, mask = animals.data["shape"][at], {"size": [height, width], "counts": counts}
            entry: dict[str, Any] = {"id": len(annotations) + 1, "image_id": image_id, "category_id": 1}
            entry |= {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": int(animals.areas[at])}
            entry |= {"iscrowd": int(animals.data["crowd"][at]), "taxon": animals.data["taxon"][at]}
            annotations.append(
                {**entry, "segmentation": [] if shape == "filled" else mask, "model_labelled": shape == SHAPE}
            )
    document = {
        "info": {
            "description": f"Model-labelled masks: {run.settings.benchmark.sam.weights} on the given boxes"
        },
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 1, "name": "arthropod"}],
    }
    write_bytes(target := run.study.directory / COCO_FILE, json.dumps(document).encode())
    return target


def _boxes(photo: AnnotatedPhoto) -> np.ndarray:
    return np.flatnonzero(photo.animals.data["shape"] == "box")


def _file(photo: AnnotatedPhoto) -> str:
    return f"model_labels/{key_of(photo.digest, photo.animals.boxes[_boxes(photo)].tolist())}.json"


def _outlined(run: Run, photo: AnnotatedPhoto) -> Detections:
    animals, boxes = photo.animals, _boxes(photo)
    if not len(boxes) or not (stored := run.lake.read_json(_file(photo))):
        return animals
    masks = rle.decode(animals.size, stored["masks"])
    found, picks, shapes = masks.areas > 0, np.arange(len(animals)), animals.data["shape"].astype(object)
    picks[boxes[found]] = len(animals) + np.flatnonzero(found)
    shapes[boxes] = np.where(found, SHAPE, "filled").tolist()
    outlined = animals.reshaped(Detections.concatenate(animals.size, [animals, masks])[picks])
    return outlined.with_data(shape=shapes, box=animals.boxes)
