"""Predictions made elsewhere: a whole COCO file, or the bare list that COCO calls results."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from traplake.errors import DataError
from traplake.sources.coco import (
    CocoFile,
    CocoImage,
    add_entries,
    id_of,
    objects,
    parse_coco,
    read_coco,
    read_json,
)
from traplake.sources.coco_masks import animals, masks_of
from traplake.sources.photo_names import FileNames
from traplake.vision.detections import Detections, Pixels

if TYPE_CHECKING:
    from traplake.study import Study


def read_results(location: str, *truths: CocoFile) -> CocoFile:
    """Results without `images` of their own refer to those of the truth, by id."""
    document = read_json(location)
    if isinstance(document, dict) and (document.get("images") or "annotations" not in document):
        return parse_coco(document, location)
    entries = objects(
        document["annotations"] if isinstance(document, dict) else document, location, "results"
    )
    images = {image.id: image for truth in truths for image in truth.images}
    if not truths or len(images) < sum(len(truth.images) for truth in truths):
        raise DataError(
            f"{location} names its photos only by id, and no one annotation file says which they are. "
            "Give a whole COCO file, with `images`."
        )
    blank = [CocoImage(image.id, image.file_name, image.size) for image in images.values()]
    categories = {number: name for truth in truths for number, name in truth.categories.items()}
    # A model with one class finds animals, whatever its id for them means in the truth.
    several = len({id_of(entry.get("category_id")) for entry in entries}) > 1
    results = CocoFile(location, blank, categories if several else {})
    add_entries(results, entries)
    return results


def predictions(location: str, study: Study | None) -> Callable[[Pixels, str], Detections]:
    """A file of results as a detector, which looks each photo up by its name."""
    given = [study.locate(each.file) for each in study.inputs.annotations] if study else []
    results = read_results(location, *(read_coco(file) for file in given if file.lower().endswith(".json")))
    names = FileNames([image.file_name for image in results.images])

    def find(pixels: Pixels, file_name: str) -> Detections:
        if (at := names.find(file_name)) is None:
            raise DataError(f"{location} has no single image called {file_name}. Add its predictions.")
        image, size = results.images[at], (pixels.shape[1], pixels.shape[0])
        if image.size not in (None, size):
            raise DataError(
                f"{location} has {file_name} at {image.size}, but the photo as displayed is {size} pixels. "
                "Predict at the photo's own size, after its EXIF rotation."
            )
        return animals(masks_of(results, image, size, scored=True))

    return find
